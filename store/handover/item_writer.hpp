#pragma once

#include <bitset>
#include <list>

#include "store/engine/engine.hpp"
#include "store/eviction/plan.hpp"
#include "store/handover/format.hpp"

namespace cuckood::store::handover {

// Turns items into frames. A large value goes in parts, so that other items can pass it.
class ItemWriter {
 public:
  // The dictionaries must not change while it lives.
  ItemWriter(const Dictionaries& dictionaries, Ranks ranks, Now start)
      : dictionaries_{dictionaries}, ranks_{std::move(ranks)}, start_{start} {}

  [[nodiscard]] bool has_room_for(ItemView item) const;
  // Under the item's lock, which may be erased afterwards.
  void add(ItemView item, bool is_from_disk, std::string& out);
  // Ends the frame that the small items so far are in. Call it before writing any other.
  void flush() { small_items_.reset(); }

  [[nodiscard]] bool has_large_values() const { return !large_.empty(); }
  [[nodiscard]] bool is_writing(std::string_view key) const;
  // Writes a little more of each.
  void continue_large_values(std::string& out);
  void drop_large_values() { large_.clear(); }

 private:
  struct LargeValue {
    std::uint8_t slot;
    std::string key;
    std::string tail;
    Chain chain;
    Chain::Reader pages{chain};
  };

  [[nodiscard]] MovedItem describe(ItemView item, bool is_from_disk) const;
  void add_large(ItemView item, const MovedItem& moved, std::string& out);

  const Dictionaries& dictionaries_;
  const Ranks ranks_;
  const Now start_;
  std::bitset<kDictionaryIds> dictionaries_sent_;
  std::optional<FrameWriter> small_items_;
  std::size_t small_bytes_ = 0;  // In that frame.
  std::list<LargeValue> large_;
};

}  // namespace cuckood::store::handover
