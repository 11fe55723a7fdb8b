#include "store/snapshot/snapshot.hpp"

namespace cuckood::store::snapshot {
namespace {

class Saver {
 public:
  Saver(Store& store, const Sink& sink, Items items)
      : store_{store}, out_{sink}, now_{store.now()}, items_{items} {}

  std::size_t save() {
    out_.write_plain(Header{.saved_at_unix_ms = store_.clock().unix_ms_at(now_.tick),
                            .highest_cas = store_.highest_cas(),
                            .flush = deadline_of(store_.flush_time())});
    for (const Rank rank : kRanks) save_all_of(rank);
    out_.finish();
    return saved_;
  }

 private:
  [[nodiscard]] Deadline deadline_of(Expiry expiry) const {
    if (expiry.is_never()) return {};
    if (expiry.is_date()) return {Deadline::Kind::kUnixSeconds, expiry.date()};
    const std::int64_t ticks = std::int64_t{expiry.due_tick(now_)} - now_.tick;
    return {Deadline::Kind::kMillisecondsAfterSaving, ticks * kMillisecondsPerTick};
  }

  void save_all_of(Rank rank) {
    Group group{.is_proven = rank != Rank::kNew};
    store_.for_each_item(rank, now_, [&](ItemView item) {
      ++group.items;
      group.bytes += item.key().size() + item.value_size();
    });
    out_.write_plain(group);
    if (group.items == 0) return;
    const auto save = [this](ItemView item) { save_item(item); };
    items_ == Items::kFreed ? store_.take_each_item(rank, now_, save)
                            : store_.for_each_item(rank, now_, save);
  }

  void save_item(ItemView item) {
    const unsigned marks = item.recent_reads() | (item.marks().fetched ? Record::kFetched : 0) |
                           (item.marks().stale ? Record::kStale : 0);
    out_.write_plain(Record{.key_size = static_cast<std::uint8_t>(item.key().size()),
                            .marks = static_cast<std::uint8_t>(marks),
                            .value_size = static_cast<std::uint32_t>(item.value_size()),
                            .flags = item.flags(),
                            .cas = item.cas(),
                            .expiry = deadline_of(item.expiry())});
    out_.write(item.key());
    item.for_each_piece([&](std::string_view piece) { out_.write(piece); });
    ++saved_;
  }

  Store& store_;
  BlockWriter out_;
  const Now now_;
  const Items items_;
  std::size_t saved_ = 0;
};

}  // namespace

std::size_t save(Store& store, const Sink& sink, Items items) {
  return Saver{store, sink, items}.save();
}

}  // namespace cuckood::store::snapshot
