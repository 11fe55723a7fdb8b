#include "store/snapshot/ranked_items.hpp"
#include "store/snapshot/records.hpp"
#include "store/snapshot/snapshot.hpp"

namespace cuckood::store::snapshot {
namespace {

class Saver {
 public:
  Saver(Engine& engine, const Sink& sink, std::uint32_t version, Items items)
      : engine_{engine}, now_{engine.now()}, out_{sink, version}, items_{items} {}

  std::size_t save(SavedTier* tier) {
    const auto disk = tier != nullptr ? tier->close(now_) : std::nullopt;
    out_.write_plain(Header{.saved_at_unix_ms = engine_.clock().unix_ms_at(now_.tick),
                            .highest_cas = engine_.highest_cas(),
                            .flush = deadline_of(engine_.flush_time(), now_)});
    save_dictionaries();
    out_.write_plain(DictionaryHead{.size = disk ? DictionaryHead::kDiskFollows : 0});
    if (disk) {
      out_.write_plain(*disk);
      saved_ = tier->save(out_, now_);
    }
    for (const Rank rank : kRanks) save_all_of(rank);
    out_.finish();
    return saved_;
  }

 private:
  // Only those in use, since the others may hold pieces of values that were flushed.
  void save_dictionaries() {
    const CompressedTotals compressed = engine_.compressed_totals();
    for (DictionaryId id = kDictionaryIds - 1; id != kNoDictionary; --id) {
      if (compressed.items_by_dictionary[id] == 0) continue;
      const std::string_view bytes = engine_.shared().dictionaries[id]->bytes();
      out_.write_plain(DictionaryHead{id, static_cast<std::uint32_t>(bytes.size())});
      out_.write(bytes);
    }
  }

  void save_all_of(Rank rank) {
    Group group{.is_proven = rank != Rank::kNew};
    SavedBytes saved_bytes = 0;
    for_each_item(engine_, {rank, ranks_}, now_, [&](ItemView item) {
      ++group.items;
      group.bytes += item.key().size() + item.value_size();
      saved_bytes += item.value_size() - item.stored_size();
    });
    out_.write_plain(group);
    out_.write_plain(saved_bytes);
    if (group.items == 0) return;
    const auto go_through = items_ == Items::kFreed ? take_each_item : for_each_item;
    go_through(engine_, {rank, ranks_}, now_, [this](ItemView item) { save_item(item); });
  }

  void save_item(ItemView item) {
    out_.write_plain(record_of(item, now_));
    if (item.encoding().is_compressed()) out_.write_plain(item.encoding().bits());
    out_.write(item.key());
    item.for_each_stored_piece([&](std::string_view piece) { out_.write(piece); });
    ++saved_;
  }

  Engine& engine_;
  const Now now_;
  const Ranks ranks_ = engine_.shared().tenants.ranks();
  BlockWriter out_;
  const Items items_;
  std::size_t saved_ = 0;
};

}  // namespace

std::size_t save(Engine& engine, SavedTier* tier, const Sink& sink, Items items) {
  const std::uint32_t version = tier != nullptr ? tier->version_needed() : kExtendedVersion;
  return Saver{engine, sink, version, items}.save(tier);
}

}  // namespace cuckood::store::snapshot
