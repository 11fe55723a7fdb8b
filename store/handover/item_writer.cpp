#include "store/handover/item_writer.hpp"

#include "store/snapshot/records.hpp"

namespace cuckood::store::handover {

// The successor must find room for all that are under way, so only one of them may be huge.
bool ItemWriter::has_room_for(ItemView item) const {
  constexpr std::size_t kHugeBytes = 2 << 20;
  const auto is_huge = [](const LargeValue& value) { return value.chain.size() > kHugeBytes; };
  if (item.stored_size() < kPageBytes) return true;
  return large_.size() < kLargeSlots &&
         (item.stored_size() <= kHugeBytes || std::ranges::none_of(large_, is_huge));
}

bool ItemWriter::is_writing(std::string_view key) const {
  return std::ranges::find(large_, key, &LargeValue::key) != large_.end();
}

MovedItem ItemWriter::describe(ItemView item, bool is_from_disk) const {
  const bool is_proven = rank_of(ranks_[item.queue()], item.recent_reads()) <= Rank::kProven;
  const unsigned standing =
      static_cast<unsigned>(item.queue().stage()) | (is_proven ? MovedItem::kProven : 0) |
      (item.is_rewritten() ? MovedItem::kRewritten : 0) |
      (item.marks().claimed ? MovedItem::kClaimed : 0) | (is_from_disk ? MovedItem::kFromDisk : 0);
  return {snapshot::record_of(item, start_), item.encoding().bits(),
          start_.tick - std::min(start_.tick, item.accessed_at()),
          static_cast<std::uint8_t>(standing)};
}

void ItemWriter::add(ItemView item, bool is_from_disk, std::string& out) {
  const MovedItem moved = describe(item, is_from_disk);
  if (item.stored_size() >= kPageBytes) return add_large(item, moved, out);

  if (const DictionaryId id = item.encoding().dictionary();
      id != kNoDictionary && !dictionaries_sent_[id]) {
    flush();
    FrameWriter{out, Kind::kDictionary}.put(id).put_bytes(dictionaries_[id]->bytes());
    dictionaries_sent_.set(id);
  }
  if (!small_items_ || small_bytes_ >= kMaxFrameBodyBytes / 2) {
    small_items_.emplace(out, Kind::kItems);
    small_bytes_ = 0;
  }
  small_items_->put(moved).put_bytes(item.key());
  item.for_each_stored_piece([&](std::string_view piece) { small_items_->put_bytes(piece); });
  small_bytes_ += sizeof moved + item.key().size() + moved.record.value_size;
}

void ItemWriter::add_large(ItemView item, const MovedItem& moved, std::string& out) {
  std::uint8_t slot = 0;
  while (std::ranges::count(large_, slot, &LargeValue::slot) != 0) ++slot;
  std::string tail(item.stored_size() % kPageBytes, '\0');
  char* end = tail.data();
  Chain chain = item.read_stored(end);
  large_.push_back({slot, std::string{item.key()}, std::move(tail), std::move(chain)});
  flush();
  FrameWriter{out, Kind::kLargeItem}.put(slot).put(moved).put_bytes(item.key());
}

void ItemWriter::continue_large_values(std::string& out) {
  flush();
  large_.remove_if([&](LargeValue& value) {
    FrameWriter part{out, Kind::kLargePart};
    part.put(value.slot).put_bytes(value.pages.next());
    if (value.pages.done()) part.put_bytes(value.tail);
    return value.pages.done();
  });
}

}  // namespace cuckood::store::handover
