#include "store/snapshot/snapshot.hpp"

namespace cuckood::store::snapshot {
namespace {

class Saver {
 public:
  Saver(Store& store, const Sink& sink, Items items)
      : store_{store},
        now_{store.now()},
        compressed_{store.compressed_totals()},
        disk_{close_disk()},
        out_{sink, is_extended() ? kExtendedVersion : kPlainVersion},
        items_{items} {}

  std::size_t save() {
    out_.write_plain(Header{.saved_at_unix_ms = store_.clock().unix_ms_at(now_.tick),
                            .highest_cas = store_.highest_cas(),
                            .flush = deadline_of(store_.flush_time())});
    if (is_extended()) save_dictionaries();
    if (disk_) save_disk_index();
    for (const Rank rank : kRanks) save_all_of(rank);
    out_.finish();
    return saved_;
  }

 private:
  [[nodiscard]] bool is_extended() const { return compressed_.items != 0 || disk_; }

  [[nodiscard]] std::optional<FlashTier::Closed> close_disk() const {
    if (store_.flash() == nullptr) return std::nullopt;
    return store_.flash()->close(store_.clock().unix_ms_at(now_.tick) + store_.config().seed, now_);
  }

  void save_disk_index() {
    out_.write_plain(*disk_);
    for (const auto& [prefix, position] : store_.flash()->deleted_prefixes().list()) {
      out_.write_plain(DeletedPrefix{static_cast<std::uint8_t>(prefix.size()), position});
      out_.write(prefix);
    }
    out_.write_plain(DeletedPrefix{});
    store_.flash()->for_each_entry(now_, [&](const FlashEntry& entry) {
      out_.write_plain(entry);
      ++saved_;
    });
    out_.write(std::string(sizeof(FlashEntry), '\0'));
  }

  // Only those in use, since the others may hold pieces of values that were flushed.
  void save_dictionaries() {
    for (DictionaryId id = kDictionaryIds - 1; id != kNoDictionary; --id) {
      if (compressed_.items_by_dictionary[id] == 0) continue;
      const std::string_view bytes = store_.dictionaries()[id]->bytes();
      out_.write_plain(DictionaryHead{id, static_cast<std::uint32_t>(bytes.size())});
      out_.write(bytes);
    }
    out_.write_plain(DictionaryHead{.size = disk_ ? DictionaryHead::kDiskFollows : 0});
  }

  [[nodiscard]] Deadline deadline_of(Expiry expiry) const {
    if (expiry.is_never()) return {};
    if (expiry.is_date()) return {Deadline::Kind::kUnixSeconds, expiry.date()};
    const std::int64_t ticks = std::int64_t{expiry.due_tick(now_)} - now_.tick;
    return {Deadline::Kind::kMillisecondsAfterSaving, ticks * kMillisecondsPerTick};
  }

  void save_all_of(Rank rank) {
    Group group{.is_proven = rank != Rank::kNew};
    SavedBytes saved_bytes = 0;
    store_.for_each_item(rank, now_, [&](ItemView item) {
      ++group.items;
      group.bytes += item.key().size() + item.value_size();
      saved_bytes += item.value_size() - item.stored_size();
    });
    out_.write_plain(group);
    if (is_extended()) out_.write_plain(saved_bytes);
    if (group.items == 0) return;
    const auto save = [this](ItemView item) { save_item(item); };
    items_ == Items::kFreed ? store_.take_each_item(rank, now_, save)
                            : store_.for_each_item(rank, now_, save);
  }

  void save_item(ItemView item) {
    const unsigned marks = item.recent_reads() | (item.marks().fetched ? Record::kFetched : 0) |
                           (item.marks().stale ? Record::kStale : 0) |
                           (item.encoding().is_compressed() ? Record::kCompressed : 0);
    out_.write_plain(Record{.key_size = static_cast<std::uint8_t>(item.key().size()),
                            .marks = static_cast<std::uint8_t>(marks),
                            .value_size = static_cast<std::uint32_t>(item.stored_size()),
                            .flags = item.flags(),
                            .cas = item.cas(),
                            .expiry = deadline_of(item.expiry())});
    if (item.encoding().is_compressed()) out_.write_plain(item.encoding().bits());
    out_.write(item.key());
    item.for_each_stored_piece([&](std::string_view piece) { out_.write(piece); });
    ++saved_;
  }

  Store& store_;
  const Now now_;
  const CompressedTotals compressed_;
  const std::optional<FlashTier::Closed> disk_;
  BlockWriter out_;
  const Items items_;
  std::size_t saved_ = 0;
};

}  // namespace

std::size_t save(Store& store, const Sink& sink, Items items) {
  // A client that asked for no reply may take its deletion for done.
  while (store.prefix_deleter().step()) {
  }
  return Saver{store, sink, items}.save();
}

}  // namespace cuckood::store::snapshot
