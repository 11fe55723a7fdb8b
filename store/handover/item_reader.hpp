#pragma once

#include "store/handover/format.hpp"
#include "store/handover/progress.hpp"
#include "store/scan/deleted_prefixes.hpp"
#include "store/snapshot/restorer.hpp"
#include "store/values/page_buffer.hpp"

namespace cuckood::store::handover {

// Stores the items of an ItemWriter's frames, each in the queue that it was in. For one thread.
class ItemReader {
 public:
  // `start` is our tick for the one that the writer counts from. In a smaller store, the items that
  // have not proved their worth go where they push out only each other.
  ItemReader(Engine& engine, const DeletedPrefixes& deleted, Progress& progress, Tick start,
             bool is_smaller)
      : engine_{engine},
        deleted_{deleted},
        progress_{progress},
        start_{start},
        is_smaller_{is_smaller} {}
  ~ItemReader();

  // When this returns, the frame's items are in the store. Throws std::runtime_error if it is bad.
  void take(Frame frame, Now now);
  // An item from the old server's disk has found no room, so the later ones would not either.
  [[nodiscard]] bool is_full() const { return is_full_; }

 private:
  struct LargeValue {
    snapshot::SavedItem item;
    std::string key;
    std::size_t size;
    std::size_t bytes_left;
    std::optional<PageBuffer> bytes;  // Nothing if it has no room.
  };

  void take_dictionary(Frame frame);
  void take_small_item(Frame& frame, Now now);
  void begin_large_item(Frame frame);
  void take_large_part(Frame frame, Now now);
  [[nodiscard]] snapshot::SavedItem read(const MovedItem& moved) const;
  [[nodiscard]] std::optional<LargeValue>& slot_of(Frame& frame);
  // Counts the item.
  [[nodiscard]] bool admit(const snapshot::SavedItem& item, std::string_view key, Now now);
  [[nodiscard]] bool is_within_limit(const snapshot::SavedItem& item,
                                     std::size_t stored_size) const;

  Engine& engine_;
  const DeletedPrefixes& deleted_;
  Progress& progress_;
  const Tick start_;
  const bool is_smaller_;
  snapshot::Restorer restorer_{engine_, {}, 1};
  // By the writer's ids: our own for those that the recoder has adopted, and the rest.
  std::array<DictionaryId, kDictionaryIds> adopted_{};
  Dictionaries for_expanding_;
  std::string expanded_;
  std::array<std::optional<LargeValue>, kLargeSlots> large_;
  bool is_full_ = false;
};

}  // namespace cuckood::store::handover
