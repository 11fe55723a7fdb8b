#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>

#include "server/config/options.hpp"
#include "server/service/clients.hpp"
#include "store/store.hpp"

namespace cuckood::server {

// Sets the store's limit: what was asked for, or less if the container has no room for that.
// Thread-safe.
//
// The container's limit is a ceiling for all that it is charged for. So this reads how much of that
// is free, and gives the store all of it but a margin. It looks again before half of the margin can
// have gone: whoever may have made the kernel allocate calls spend(), and follow() is called at a
// pace that covers other processes.
class MemoryLimit {
 public:
  // What the connections' sockets hold, if that is at the expense of items.
  enum class Sockets : std::uint8_t {
    kFine,
    kTooMuch,     // Those that are stalled must go.
    kFarTooMuch,  // So must any that holds more than its allowance.
  };

  MemoryLimit(store::Store& store, const Options& options, const Clients& clients)
      : store_{store}, options_{options}, clients_{clients}, asked_{options.fixed_memory_bytes} {}

  // There is no ceiling until the next look after this. No other thread may be using it.
  void stay_within(std::function<CgroupMemory()> read) { read_ = std::move(read); }
  // For one thread. Returns how soon it should be called again.
  std::chrono::milliseconds follow();
  // For up to that many bytes that the container may now be charged for, outside the store.
  void spend(std::size_t bytes);

  // Between these two, the store is filled from something that frees that many bytes as it goes.
  // Meanwhile the limit is what it will be afterwards, for as long as that is safe.
  void begin_loading(std::size_t freed_bytes);
  void end_loading();

  // As cache_memlimit does. Returns false, and changes nothing, if the store cannot work with that.
  [[nodiscard]] bool ask_for(std::size_t bytes);
  [[nodiscard]] std::size_t asked_bytes() const;
  [[nodiscard]] CgroupMemory last_reading() const;
  // Whether the store has less than was asked for.
  [[nodiscard]] bool binds() const { return binds_; }

  [[nodiscard]] Sockets sockets() const { return sockets_; }
  [[nodiscard]] bool has_room_for_a_connection() const { return admits_connections_; }

 private:
  // These need the lock.
  void look();
  [[nodiscard]] std::size_t asked() const;
  [[nodiscard]] std::size_t margin_within(std::size_t ceiling, std::size_t connections) const;
  void set_limit(std::size_t bytes, std::size_t asked);

  void give_back(std::size_t bytes);

  store::Store& store_;
  const Options& options_;
  const Clients& clients_;

  // What may be spent before the next look.
  alignas(store::kCacheLineBytes) std::atomic<std::int64_t> credit_{INT64_MAX};
  // These follow from the last look.
  alignas(store::kCacheLineBytes) store::Relaxed<bool> binds_;
  store::Relaxed<bool> is_short_;  // Half of the margin has gone,
  store::Relaxed<bool> is_dire_;   // or three quarters.
  store::Relaxed<Sockets> sockets_;
  store::Relaxed<bool> admits_connections_ = true;

  mutable std::mutex mutex_;  // Guards the rest.
  std::function<CgroupMemory()> read_ = [] { return CgroupMemory{}; };
  CgroupMemory container_;
  std::optional<std::size_t> asked_;  // Nothing stands for `auto`.
  // The last that there was. A limit that is lifted must not shrink the cache.
  std::optional<std::uint64_t> own_limit_;
  std::optional<std::int64_t> planned_room_;
  std::optional<store::Tick> warned_at_;
};

}  // namespace cuckood::server
