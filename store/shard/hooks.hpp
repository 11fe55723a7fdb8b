#pragma once

#include "store/item/item_log.hpp"

// What may be attached to the shards. A store has at most one of each, and all are
// thread-safe.

namespace cuckood::store {

// Is told of each item that leaves RAM to make room. It must not call the store.
class EvictionListener {
 public:
  struct Evicted {
    std::string_view key;
    std::size_t value_size;
    Expiry expiry;
    Tick accessed_at;
    bool fetched;
    bool is_on_disk;
  };

  virtual void note_eviction(const Evicted& item, Now now) = 0;

 protected:
  ~EvictionListener() = default;
};

// What becomes of an item that is to be evicted, when the lower tier cannot take it yet.
enum class IfTierIsBehind : std::uint8_t { kKeep, kDrop };

// A slower place, which takes the items that leave RAM.
class LowerTier {
 public:
  enum class Put : std::uint8_t { kTaken, kRefused, kLater };

  // These four are called under the key's lock. kLater is only for IfTierIsBehind::kKeep.
  [[nodiscard]] virtual Put put(const ItemLog& log, ItemRef item, IfTierIsBehind choice,
                                Now now) = 0;
  // For any change to a key, however small.
  virtual void forget(std::string_view key) = 0;
  [[nodiscard]] virtual bool may_hold(std::string_view key, Now now) = 0;
  virtual void note_fetched(std::string_view key) = 0;

  [[nodiscard]] virtual bool is_behind() const = 0;
  // Waits for it to do some of its work.
  virtual void catch_up(Now now) = 0;
  // Frees some memory that the limit has no room for, and returns false if it holds none.
  virtual bool shed_memory(Now now) = 0;

 protected:
  ~LowerTier() = default;
};

// Stores values again, in a smaller form, after they have been written.
class Recoder {
 public:
  // These two are called under that shard's lock. The second follows any change to it.
  virtual void note_large_value(std::size_t shard, Hash hash, const Item& item, Now now) = 0;
  virtual void note_change(std::size_t shard, const ItemLog& log) = 0;
  // Does a step for a writer that needs the room. Returns false if there was nothing to do.
  virtual bool make_room(Now now) = 0;

  // For a handover. While it is paused, no item is recoded and no dictionary changes.
  virtual void set_paused(bool is_paused) = 0;
  // Keeps a dictionary, even with no items, until the second call. Returns kNoDictionary if it
  // cannot.
  [[nodiscard]] virtual DictionaryId adopt(std::string_view dictionary) = 0;
  virtual void release_adopted() = 0;

 protected:
  ~Recoder() = default;
};

}  // namespace cuckood::store
