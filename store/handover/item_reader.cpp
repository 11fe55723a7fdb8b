#include "store/handover/item_reader.hpp"

namespace cuckood::store::handover {

using snapshot::Record;
using snapshot::SavedItem;

ItemReader::~ItemReader() {
  if (Recoder* recoder = engine_.shared().recoder) recoder->release_adopted();
}

void ItemReader::take(Frame frame, Now now) {
  restorer_.set_time(now);
  switch (frame.kind<Kind>()) {
    case Kind::kDictionary:
      return take_dictionary(frame);
    case Kind::kLargeItem:
      return begin_large_item(frame);
    case Kind::kLargePart:
      take_large_part(frame, now);
      break;
    case Kind::kItems:
      while (frame.size() != 0) take_small_item(frame, now);
      restorer_.finish();
      break;
    default:
      throw Malformed{};
  }
  progress_.items_dropped += restorer_.refused.exchange(0);
}

void ItemReader::take_dictionary(Frame frame) {
  const auto id = frame.take<DictionaryId>();
  if (id == kNoDictionary || frame.size() > Dictionary::kMaxBytes) throw Malformed{};
  const std::string_view bytes = frame.take_rest();
  Recoder* const recoder = engine_.shared().recoder;
  adopted_[id] = recoder != nullptr ? recoder->adopt(bytes) : kNoDictionary;
  if (adopted_[id] == kNoDictionary)
    for_expanding_.set(id, std::make_unique<Dictionary>(std::string{bytes}));
}

SavedItem ItemReader::read(const MovedItem& moved) const {
  const Record record = moved.record;
  SavedItem item = snapshot::item_of(record, snapshot::expiry_of(record.expiry, start_),
                                     start_ - std::min(start_ - 1, +moved.idle_ticks));
  if (moved.encoding != 0) item.encoding = snapshot::checked_encoding(moved.encoding, record);
  item.header.claimed = (moved.standing & MovedItem::kClaimed) != 0;
  auto stage = static_cast<Stage>(moved.standing & MovedItem::kStageMask);
  if (stage > Stage::kMain) throw Malformed{};
  if (is_smaller_)
    stage = (moved.standing & MovedItem::kProven) != 0 ? Stage::kMain : Stage::kTrial;
  item.place = {stage, static_cast<std::uint8_t>(record.marks & Record::kFrequencyMask),
                (moved.standing & MovedItem::kRewritten) != 0};
  item.belongs_in_tier = (moved.standing & MovedItem::kFromDisk) != 0;
  return item;
}

// Items from a disk are the least useful, so they must not push others out for good.
bool ItemReader::admit(const SavedItem& item, std::string_view key, Now now) {
  ++progress_.items_moved;
  if (Expiry{item.header.expiry}.has_passed(now) || deleted_.covers(key, 0)) return false;
  if (!item.belongs_in_tier || !engine_.is_full_for_good()) return true;
  is_full_ = true;
  ++progress_.items_dropped;
  return false;
}

// However well it is compressed, since a write to it expands it.
bool ItemReader::is_within_limit(const SavedItem& item, std::size_t stored_size) const {
  return std::max(stored_size, item.encoding.plain_size()) <= engine_.limit_bytes() / 2;
}

void ItemReader::take_small_item(Frame& frame, Now now) {
  const auto moved = frame.take<MovedItem>();
  if (moved.record.value_size >= kPageBytes) throw Malformed{};
  SavedItem item = read(moved);
  const std::string_view key = frame.take_bytes(moved.record.key_size);
  std::string_view value = frame.take_bytes(moved.record.value_size);
  if (!admit(item, key, now)) return;
  if (!is_within_limit(item, value.size())) return static_cast<void>(++progress_.items_dropped);

  const DictionaryId id = item.encoding.dictionary();
  if (adopted_[id] != kNoDictionary) {
    item.encoding = {item.encoding.plain_size(), adopted_[id]};
  } else if (item.encoding.is_compressed() && !item.encoding.is_in_blocks() &&
             (id != kNoDictionary || engine_.shared().recoder == nullptr)) {
    if (id != kNoDictionary && for_expanding_[id] == nullptr) throw Malformed{};
    expanded_.resize(std::exchange(item.encoding, {}).plain_size());
    for_expanding_.expand({value}, id, expanded_);
    value = expanded_;
  }
  restorer_.add(item, key, value);
}

std::optional<ItemReader::LargeValue>& ItemReader::slot_of(Frame& frame) {
  const auto slot = frame.take<std::uint8_t>();
  if (slot >= large_.size()) throw Malformed{};
  return large_[slot];
}

void ItemReader::begin_large_item(Frame frame) {
  std::optional<LargeValue>& value = slot_of(frame);
  const auto moved = frame.take<MovedItem>();
  const std::size_t size = moved.record.value_size;
  if (value || size < kPageBytes) throw Malformed{};
  std::size_t under_way = size;
  for (const auto& other : large_) under_way += other && other->bytes ? other->size : 0;
  value.emplace(
      LargeValue{read(moved), std::string{frame.take_bytes(moved.record.key_size)}, size, size});
  if (is_within_limit(value->item, size) && under_way <= engine_.limit_bytes() / 4 * 3)
    value->bytes.emplace(engine_);
}

void ItemReader::take_large_part(Frame frame, Now now) {
  std::optional<LargeValue>& value = slot_of(frame);
  if (!value || frame.size() > value->bytes_left) throw Malformed{};
  value->bytes_left -= frame.size();
  if (value->bytes && !value->bytes->try_append(frame.take_rest())) value->bytes.reset();
  if (value->bytes_left != 0) return;
  if (!admit(value->item, value->key, now)) return value.reset();
  if (value->bytes) {
    restorer_.store_now(value->item, engine_.key(value->key), value->bytes->take_value());
  } else {
    ++progress_.items_dropped;
  }
  value.reset();
}

}  // namespace cuckood::store::handover
