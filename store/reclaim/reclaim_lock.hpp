#pragma once

#include <mutex>

#include "store/shard/shard.hpp"

namespace cuckood::store {

// A shard's lock, held to get pages back. It counts the pages that its holder frees, and settles
// the shard at the end.
class ReclaimLock {
 public:
  explicit ReclaimLock(Shard& held) : shard{held}, lock_{held.mutex}, freed_by_others_{freed()} {}
  ~ReclaimLock() { shard.settle(); }

  // Calls work() with the lock released. The shard may change in any way meanwhile.
  template <class Work>
  void let_others_in(Work work) {
    const std::ptrdiff_t ours = pages_freed();
    lock_.unlock();
    work();
    lock_.lock();
    freed_by_others_ = freed() - ours;
  }

  // Less those taken.
  [[nodiscard]] std::ptrdiff_t pages_freed() const { return freed() - freed_by_others_; }

  Shard& shard;

 private:
  [[nodiscard]] std::ptrdiff_t freed() const {
    return static_cast<std::ptrdiff_t>(shard.log.pages_given_up() - shard.log.pages_taken());
  }

  std::unique_lock<SpinMutex> lock_;
  std::ptrdiff_t freed_by_others_;
};

}  // namespace cuckood::store
