#include "store/flash/saved_index.hpp"

#include <algorithm>

namespace cuckood::store {
namespace {

bool is_plain_prefix(const KeySet& keys) { return !keys.prefix.empty() && keys.exceptions.empty(); }

}  // namespace

std::uint32_t SavedIndex::version_needed() const {
  const auto rules = tier_.deleted_prefixes.list();
  return std::ranges::all_of(rules, [](const auto& rule) { return is_plain_prefix(rule.first); })
             ? snapshot::kExtendedVersion
             : snapshot::kNewestVersion;
}

std::optional<snapshot::ClosedDisk> SavedIndex::close(Now now) {
  FlashLog& log = tier_.log_;
  const std::int64_t time = tier_.clock_.unix_ms_at(now.tick);
  const std::uint64_t token =
      XXH3_64bits_withSeed(&time, sizeof time, tier_.seed_at(log.head()) ^ tier_.seed_of_run_);
  if (tier_.has_failed() || !log.write_all() || !tier_.disk_.seal(token)) return std::nullopt;
  return {{token, tier_.seed_, log.head(), tier_.time_at(now.tick)}};
}

std::size_t SavedIndex::save(snapshot::BlockWriter& out, Now now) {
  using snapshot::DeletedPrefix;
  for (const auto& [keys, position] : tier_.deleted_prefixes.list()) {
    const bool is_plain = is_plain_prefix(keys);
    const std::string bytes = is_plain ? keys.prefix : keys.encoded();
    out.write_plain(DeletedPrefix{
        is_plain ? static_cast<std::uint8_t>(bytes.size()) : DeletedPrefix::kKeySet, position});
    if (!is_plain) out.write_plain(static_cast<std::uint32_t>(bytes.size()));
    out.write(bytes);
  }
  out.write_plain(DeletedPrefix{});
  std::size_t saved = 0;
  for (std::optional<Fingerprint> from = 0; from;) {
    from = tier_.visit_page(*from, now, [&](const FlashEntry& entry, const FlashWindow&) {
      if (entry.is_in_ram) return;
      out.write_plain(entry);
      ++saved;
    });
  }
  out.write_plain(snapshot::DiskEntry{});
  return saved;
}

bool SavedIndex::reopen(const snapshot::ClosedDisk& closed, std::uint64_t ticks_closed, Now now) {
  return tier_.disk_.was_sealed_with(closed.token) &&
         tier_.resume(closed.seed, closed.head, closed.time + ticks_closed, now.tick);
}

void SavedIndex::restore_rule(const KeySet& keys, std::uint64_t position) {
  tier_.deleted_prefixes.add(keys, position);
}

// Entries are saved a partition after another, so most partitions are laid out only once.
std::size_t SavedIndex::restore(const std::function<std::optional<snapshot::DiskEntry>()>& next,
                                Now now) {
  const std::size_t most =
      std::max<std::size_t>(8 << 20, tier_.pool_.limit_bytes() / 128) / sizeof(FlashEntry);
  const FlashWindow window = tier_.window(now);
  const auto number_of = [&](const FlashEntry& entry) -> Fingerprint {
    return entry.fingerprint >> tier_.partition_shift_;
  };
  std::vector<FlashEntry> batch;
  batch.reserve(most);
  const auto insert_batch = [&] {
    std::ranges::sort(batch, {},
                      [](const FlashEntry& each) { return Fingerprint{each.fingerprint}; });
    for (std::span rest{batch}; !rest.empty();) {
      const Fingerprint number = number_of(rest.front());
      const auto end = std::ranges::upper_bound(rest, number, {}, number_of);
      tier_.partitions_[number].index.insert_all({rest.begin(), end}, window,
                                                 tier_.most_pages_each());
      rest = {end, rest.end()};
    }
    batch.clear();
  };

  std::size_t expired = 0;
  Fingerprint highest_number = 0;
  while (const auto bytes = next()) {
    const auto entry = std::bit_cast<FlashEntry>(*bytes);
    if (batch.size() == most || number_of(entry) > highest_number) insert_batch();
    highest_number = std::max(highest_number, number_of(entry));
    !entry.is_used() || window.is_dead(entry) ? void(++expired) : batch.push_back(entry);
  }
  insert_batch();
  return expired;
}

}  // namespace cuckood::store
