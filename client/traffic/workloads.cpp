#include "client/traffic/workloads.hpp"

#include <map>
#include <memory>
#include <stdexcept>

namespace cuckood::traffic {
namespace {

using enum Arrival;

void measure_second_half(Workload& workload, Phase phase) {
  const std::size_t half = phase.steps / 2;
  const auto whole = std::make_shared<Phase>(std::move(phase));
  const auto from = [whole](std::size_t first) {
    return [whole, first](Player& player, std::size_t step) { whole->step(player, first + step); };
  };
  workload.prepare({whole->title, half, from(0)}).measure({whole->title, half, from(half)});
}

void recent(Composer& make, Workload& workload) {
  measure_second_half(workload, make.recent(make.new_keys(100'000), kWritten, 6, 0.45));
}

void once(Composer& make, Workload& workload) {
  measure_second_half(workload, make.once(make.new_keys(100'000), kWritten, 6, 0.25));
}

void burst(Composer& make, Workload& workload) {
  const Keys old = make.new_keys(1000);
  workload.prepare({"each written and read three times", make.count(old, 1.1),
                    [old](Player& player, std::size_t step) {
                      player.write(old[step]);
                      for (int reads = 0; reads < 3; ++reads) player.read(old[step]);
                    }});
  workload.measure(make.burst(make.new_keys(1000), kWritten, 0.3));
}

void burst_after_zipf(Composer& make, Workload& workload) {
  workload.prepare(make.zipf(make.new_keys(1000), 1, 10, 15));
  workload.measure(make.burst(make.new_keys(1000), kWritten, 0.3));
}

void oversized_burst(Composer& make, Workload& workload) {
  workload.prepare(make.zipf(make.new_keys(1000), 1, 10, 15));
  workload.measure(make.burst(make.new_keys(1000), kMissed, 0.7));
}

// Keys worth 30% of the cache arrive amid other traffic, and are then read.
void measure_burst_amid(const Composer& make, Workload& workload, Phase other, Keys results,
                        Arrival arrival) {
  const std::size_t count = make.count(results, 0.3);
  workload.prepare(blend(std::move(other), arrive(results, arrival, count)));
  workload.measure(read_each(results, count));
}

void burst_amid_zipf(Composer& make, Workload& workload) {
  const Keys popular = make.new_keys(1000);
  const Keys results = make.new_keys(1000);
  workload.prepare(make.zipf(popular, 1, 10, 30));
  measure_burst_amid(make, workload, make.zipf(popular, 1, 10, 0.3), results, kMissed);
}

void flood_of_two_sizes(Composer& make, Workload& workload) {
  const Keys in_use = make.new_keys(4000);
  workload.prepare(make.passes(in_use, 0.25, 3));
  workload.prepare(blend(make.unread(make.new_keys(4000), kWritten, 3),
                         make.unread(make.new_keys(200), kWritten, 1)));
  workload.measure(make.passes(in_use, 0.25, 1));
}

void once_amid_double_writes(Composer& make, Workload& workload) {
  const Keys unread = make.new_keys(1000);
  Phase twice{"each written twice", make.count(unread, 3.2),
              [unread](Player& player, std::size_t step) {
                player.write(unread[step]);
                player.write(unread[step]);
              }};
  workload.measure(blend(std::move(twice), make.once(make.new_keys(1000), kWritten, 0.8, 0.12)));
}

void interrupted_burst(Composer& make, Workload& workload) {
  const Keys popular = make.new_keys(1000);
  const Keys results = make.new_keys(1000);
  const std::size_t count = make.count(results, 0.3);
  workload.prepare(make.zipf(popular, 1, 10, 15));
  workload.prepare(blend(make.zipf(popular, 1, 10, 0.6), arrive(results, kWritten, count)));
  workload.prepare(make.zipf(popular, 1, 10, 0.6));
  workload.measure(read_each(results, count));
}

template <int kPercentMorePages>
void logins(Composer& make, Workload& workload) {
  constexpr std::size_t kUsers = 300;
  const Keys users = make.new_keys(220);
  workload.prepare(make.pages(make.new_keys(20'000), 2));
  workload.prepare(arrive(users, kMissed, kUsers));
  workload.prepare(make.pages(make.new_keys(20'000), kPercentMorePages / 100.0));
  workload.measure(read_each(users, kUsers));
}

void shift(Composer& make, Workload& workload) {
  for (const std::size_t size : {100, 10'000, 100}) {
    const Keys keys = make.new_keys(size);
    workload.prepare(make.passes(keys, 0.6, 2)).measure(make.passes(keys, 0.6, 1));
  }
}

// Items in use, three caches' worth that nobody wants, and the same items again.
template <Arrival kArrival>
void interruption(Composer& make, Workload& workload) {
  const Keys in_use = make.new_keys(1000);
  workload.prepare(make.passes(in_use, 0.3, 3));
  workload.prepare(make.unread(make.new_keys(1000), kArrival, 3));
  workload.measure(make.passes(in_use, 0.3, 1));
}

void working_set_amid_flood(Composer& make, Workload& workload) {
  const Keys in_use = make.new_keys(1000);
  workload.prepare(make.passes(in_use, 0.6, 2));
  workload.measure(
      blend(make.passes(in_use, 0.6, 15), make.unread(make.new_keys(1000), kWritten, 3)));
}

void repeated_bursts(Composer& make, Workload& workload) {
  for (int round = 0; round < 5; ++round) {
    workload.measure(make.burst(make.new_keys(2000), kWritten, 0.75));
  }
}

void zipf(Composer& make, Workload& workload) {
  measure_second_half(workload, make.zipf(make.new_keys(1000), 1, 10, 30));
}

void zipf_amid_flood(Composer& make, Workload& workload) {
  Phase popular = make.zipf(make.new_keys(1000), 1, 10, 30);
  measure_second_half(workload,
                      blend(std::move(popular), make.unread(make.new_keys(1000), kWritten, 10)));
}

void once_after_zipf(Composer& make, Workload& workload) {
  workload.prepare(make.zipf(make.new_keys(1000), 1, 10, 15));
  workload.measure(make.once(make.new_keys(1000), kMissed, 3, 0.4));
}

void recent_after_zipf(Composer& make, Workload& workload) {
  workload.prepare(make.zipf(make.new_keys(1000), 0.9, 10, 15));
  workload.measure(make.recent(make.new_keys(1000), kMissed, 1, 0.45));
}

// Misses are rare there, so the items in use have far more hits than a burst will.
void burst_amid_working_set(Composer& make, Workload& workload) {
  const Keys in_use = make.new_keys(4000);
  const Keys results = make.new_keys(4000);
  workload.prepare(make.zipf(in_use, 0, 1.1, 12));
  measure_burst_amid(make, workload, make.zipf(in_use, 0, 1.1, 0.15), results, kWritten);
}

void burst_after_flood(Composer& make, Workload& workload) {
  const Keys popular = make.new_keys(4000);
  const Keys results = make.new_keys(4000);
  workload.prepare(
      blend(make.zipf(popular, 1, 10, 6), make.unread(make.new_keys(4000), kWritten, 6)));
  measure_burst_amid(make, workload, make.zipf(popular, 1, 10, 0.3), results, kWritten);
}

void burst_after_loop(Composer& make, Workload& workload) {
  workload.prepare(make.loop(make.new_keys(4000), 1.3, 8));
  workload.measure(make.burst(make.new_keys(4000), kMissed, 0.3));
}

// Small items that are each read seldom, beside a stream of large ones.
template <bool kReadsChunks>
void small_beside_large(Composer& make, Workload& workload) {
  const Keys small = make.new_keys(450);
  const Keys large = make.new_keys(200'000);
  const Phase chunks{"200 kB chunks", make.count(large, 6),
                     [large](Player& player, std::size_t step) {
                       player.write(large[step]);
                       for (const std::size_t lag : {5, 20}) {
                         if (kReadsChunks && step >= lag) player.read(large[step - lag]);
                       }
                     }};
  Phase reads = make.zipf(small, 0.8, 0.35, 1);
  reads.steps = 6 * chunks.steps;
  workload.prepare(arrive(small, kWritten, make.count(small, 0.35)));
  workload.measure(blend(chunks, std::move(reads)));
}

// A flood of items of one size, while those of a very different size are idle.
template <std::size_t kIdleBytes, std::size_t kFloodBytes, int kIdlePercent, std::size_t kPasses>
void idle_amid_flood(Composer& make, Workload& workload) {
  const Keys idle = make.new_keys(kIdleBytes);
  workload.prepare(make.passes(idle, kIdlePercent / 100.0, kPasses));
  workload.prepare(make.unread(make.new_keys(kFloodBytes), kWritten, 6));
  workload.measure(make.passes(idle, kIdlePercent / 100.0, 1));
}

void all_sizes(Composer& make, Workload& workload) {
  measure_second_half(workload, make.zipf(make.new_keys(50, 100'000), 0.9, 10, 100));
}

void loop(Composer& make, Workload& workload) {
  measure_second_half(workload, make.loop(make.new_keys(4000), 1.4, 12));
}

// For tenants by the set of keys. The first set waits while the second is used in some way.
enum class Neighbour : std::uint8_t { kFlood, kScan, kHot };
template <Neighbour kNeighbour>
void tenant_beside(Composer& make, Workload& workload) {
  const Keys idle = make.new_keys(1000);
  const std::size_t count = make.count(idle, 0.29);
  workload.prepare(arrive(idle, kWritten, count));
  workload.prepare(kNeighbour == Neighbour::kFlood
                       ? make.unread(make.new_keys(200'000), kWritten, 5)
                   : kNeighbour == Neighbour::kScan ? make.unread(make.new_keys(100), kMissed, 3)
                                                    : make.zipf(make.new_keys(300), 0.9, 3, 10));
  workload.measure(read_each(idle, count));
}

// A site's pages, sessions that take little room, chunks of logs that are read soon or never, and a
// working set that a quarter of the cache is too small for. The seed varies their sizes.
Workload four_tenants(std::size_t cache_bytes, std::uint64_t seed) {
  Composer make{cache_bytes, seed};
  Random random{seed};
  const auto about = [&](double amount) { return amount * (0.7 + 0.6 * random.fraction()); };
  Phase all = make.zipf(make.new_keys(500, 8000), 0.9, about(1.5), 12);
  all = blend(std::move(all), make.passes(make.new_keys(300), about(0.06), 12));
  all = blend(std::move(all), make.recent(make.new_keys(200'000), kWritten, 5, about(0.05)));
  all = blend(std::move(all), make.zipf(make.new_keys(2000), 0.5, about(0.4), 6));
  Workload workload;
  measure_second_half(workload, std::move(all));
  return workload;
}

}  // namespace

Score Workload::play(Player& player, const std::function<void(const Phase&, Score)>& report) const {
  Score total;
  for (const auto& [phase, counts] : parts_) {
    player.counts_reads = counts;
    const Score score = phase.play(player);
    if (!counts) continue;
    total.reads += score.reads;
    total.misses += score.misses;
    if (report) report(phase, score);
  }
  return total;
}

Workload workload(std::string_view name, std::size_t cache_bytes, std::uint64_t seed) {
  if (name == "mixed") return mixed_workload(cache_bytes, seed);
  if (name == "four-tenants") return four_tenants(cache_bytes, seed);
  const std::map<std::string_view, void (*)(Composer&, Workload&)> known{
      {"recent", recent},
      {"once", once},
      {"burst", burst},
      {"burst-after-zipf", burst_after_zipf},
      {"logins", logins<60>},
      {"shift", shift},
      {"idle-logins", logins<300>},
      {"flood", interruption<kWritten>},
      {"scan", interruption<kMissed>},
      {"working-set-amid-flood", working_set_amid_flood},
      {"interrupted-burst", interrupted_burst},
      {"oversized-burst", oversized_burst},
      {"burst-amid-zipf", burst_amid_zipf},
      {"flood-of-two-sizes", flood_of_two_sizes},
      {"once-amid-double-writes", once_amid_double_writes},
      {"repeated-bursts", repeated_bursts},
      {"once-after-zipf", once_after_zipf},
      {"recent-after-zipf", recent_after_zipf},
      {"burst-amid-working-set", burst_amid_working_set},
      {"burst-after-flood", burst_after_flood},
      {"burst-after-loop", burst_after_loop},
      {"small-beside-large", small_beside_large<true>},
      {"small-beside-unread", small_beside_large<false>},
      {"idle-small", idle_amid_flood<450, 200'000, 55, 1>},
      {"idle-large", idle_amid_flood<50'000, 400, 30, 3>},
      {"all-sizes", all_sizes},
      {"tenant-beside-flood", tenant_beside<Neighbour::kFlood>},
      {"tenant-beside-scan", tenant_beside<Neighbour::kScan>},
      {"tenant-beside-hot", tenant_beside<Neighbour::kHot>},
      {"loop", loop},
      {"steady-zipf", zipf},
      {"zipf-amid-flood", zipf_amid_flood}};
  const auto found = known.find(name);
  if (found == known.end()) {
    std::string names = "mixed, four-tenants";
    for (const auto& [each, make] : known) names.append(", ").append(each);
    throw std::invalid_argument{"give one of " + names};
  }
  Composer composer{cache_bytes, seed};
  Workload made;
  found->second(composer, made);
  return made;
}

}  // namespace cuckood::traffic
