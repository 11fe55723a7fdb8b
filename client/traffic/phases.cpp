#include "client/traffic/phases.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "client/traffic/zipf.hpp"

namespace cuckood::traffic {
namespace {

// About what any cache spends on an item besides its value.
constexpr double kOverheadBytes = 70;
constexpr std::uint64_t kKeysPerSet = 1'000'000'000;
// Sizes that lie further apart than this are counted in bands.
constexpr double kWidestClass = 30;

// A first miss is nobody's fault, so it is not counted.
void bring(Player& player, Object object, Arrival arrival) {
  arrival == Arrival::kWritten ? player.write(object) : player.read(object, false);
}

std::string sizes_of(const Keys& keys) {
  return keys.least == keys.most ? fmt::format("{} B", keys.least)
                                 : fmt::format("{}-{} B", keys.least, keys.most);
}

std::string sizes_of(const Keys& keys, Arrival arrival) {
  return sizes_of(keys) + (arrival == Arrival::kWritten ? ", written" : ", missed");
}

}  // namespace

Score Phase::play(Player& player) const {
  for (std::size_t number = 0; number < steps; ++number) step(player, number);
  return player.finish();
}

Object Keys::operator[](std::size_t number) const {
  const double spread = static_cast<double>(most) / static_cast<double>(least);
  const double factor = std::pow(spread, Random{first + number}.fraction());
  const auto bytes = static_cast<std::size_t>(static_cast<double>(least) * factor);
  const std::size_t band = spread > kWidestClass ? std::min(std::bit_ceil(bytes), most) : most;
  return {first + number,
          bytes,
          {static_cast<std::uint32_t>(first / kKeysPerSet), static_cast<std::uint32_t>(band)}};
}

Keys Composer::new_keys(std::size_t least, std::size_t most) {
  return {++key_sets_ * kKeysPerSet, least, most};
}

std::size_t Composer::count(const Keys& keys, double amount) const {
  const auto least = static_cast<double>(keys.least);
  const auto most = static_cast<double>(keys.most);
  const double mean = keys.least == keys.most ? least : (most - least) / std::log(most / least);
  return static_cast<std::size_t>(std::ceil(amount * cache_bytes_ / (mean + kOverheadBytes)));
}

Phase Composer::zipf(Keys keys, double exponent, double amount, double requests) {
  return {fmt::format("zipf {:.2f} over {:.1f} ({})", exponent, amount, sizes_of(keys)),
          count(keys, requests),
          [keys, ranks = Zipf{count(keys, amount), exponent}, random = Random{random_.bits()}](
              Player& player, std::size_t) mutable { player.read(keys[ranks.draw(random)]); }};
}

Phase Composer::cluster(const Cluster& shape, double amount, double requests) {
  const Keys known = new_keys(shape.bytes / 2, shape.bytes * 2);
  const Keys strangers = new_keys(known.least, known.most);
  return {fmt::format("cluster {} over {:.1f} ({})", shape.number, amount, sizes_of(known)),
          count(known, requests),
          [=, ranks = Zipf{count(known, amount), shape.exponent}, random = Random{random_.bits()}](
              Player& player, std::size_t step) mutable {
            const bool writes = random.chance(shape.writes);
            if (random.chance(shape.strangers))
              return bring(player, strangers[step], writes ? Arrival::kWritten : Arrival::kMissed);
            const Object object = known[ranks.draw(random)];
            writes ? player.write(object) : player.read(object);
          }};
}

Phase Composer::unread(Keys keys, Arrival arrival, double amount) const {
  Phase phase = arrive(keys, arrival, count(keys, amount));
  phase.title = fmt::format("unread {:.2f} ({})", amount, sizes_of(keys, arrival));
  return phase;
}

Phase Composer::recent(Keys keys, Arrival arrival, double amount, double window) {
  return {fmt::format("recent {:.2f} of {:.1f} ({})", window, amount, sizes_of(keys, arrival)),
          count(keys, amount),
          [keys, arrival, newest = count(keys, window), random = Random{random_.bits()}](
              Player& player, std::size_t step) mutable {
            bring(player, keys[step], arrival);
            player.read(keys[step - random.below(std::min(newest, step + 1))]);
          }};
}

Phase Composer::once(Keys keys, Arrival arrival, double amount, double delay) const {
  return {fmt::format("once {:.2f} of {:.1f} ({})", delay, amount, sizes_of(keys, arrival)),
          count(keys, amount),
          [keys, arrival, lag = count(keys, delay)](Player& player, std::size_t step) {
            bring(player, keys[step], arrival);
            if (step >= lag) player.read(keys[step - lag]);
          }};
}

Phase Composer::burst(Keys keys, Arrival arrival, double amount) const {
  const std::size_t items = count(keys, amount);
  return {fmt::format("burst {:.2f} ({})", amount, sizes_of(keys, arrival)), 2 * items,
          [keys, arrival, items](Player& player, std::size_t step) {
            step < items ? bring(player, keys[step], arrival) : player.read(keys[step - items]);
          }};
}

Phase Composer::pages(Keys keys, double amount) const {
  return {fmt::format("pages {:.2f} ({})", amount, sizes_of(keys)), count(keys, amount),
          [keys](Player& player, std::size_t step) {
            bring(player, keys[step], Arrival::kMissed);
            if (step % 2 == 1) player.read(keys[step - 1]);
          }};
}

Phase Composer::passes(Keys keys, double amount, std::size_t times) {
  std::vector<std::size_t> order(count(keys, amount));
  std::iota(order.begin(), order.end(), 0);
  return {fmt::format("{} passes over {:.2f} ({})", times, amount, sizes_of(keys)),
          order.size() * times,
          [keys, order, random = Random{random_.bits()}](Player& player, std::size_t step) mutable {
            const std::size_t at = step % order.size();
            std::swap(order[at], order[at + random.below(order.size() - at)]);
            player.read(keys[order[at]]);
          }};
}

Phase Composer::loop(Keys keys, double amount, std::size_t times) const {
  const std::size_t items = count(keys, amount);
  return {fmt::format("{} loops over {:.2f} ({})", times, amount, sizes_of(keys)), items * times,
          [keys, items](Player& player, std::size_t step) { player.read(keys[step % items]); }};
}

Phase arrive(Keys keys, Arrival arrival, std::size_t count) {
  return {
      fmt::format("{} keys ({})", count, sizes_of(keys, arrival)), count,
      [keys, arrival](Player& player, std::size_t step) { bring(player, keys[step], arrival); }};
}

Phase read_each(Keys keys, std::size_t count) {
  return {fmt::format("reading {} keys ({})", count, sizes_of(keys)), count,
          [keys](Player& player, std::size_t step) { player.read(keys[step]); }};
}

Phase blend(Phase one, Phase other) {
  const std::size_t steps = one.steps + other.steps;
  std::string title = one.title + " with " + other.title;
  return {
      std::move(title), steps,
      [one = std::move(one), other = std::move(other), steps](Player& player, std::size_t step) {
        const std::size_t ones_so_far = step * one.steps / steps;
        const bool is_ones_turn = (step + 1) * one.steps / steps > ones_so_far;
        is_ones_turn ? one.step(player, ones_so_far) : other.step(player, step - ones_so_far);
      }};
}

}  // namespace cuckood::traffic
