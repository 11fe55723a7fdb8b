#pragma once

namespace cuckood::store {

// Any address will do. GCC takes a function that only prefetches for one without effect, and drops
// the calls to it, unless it has such an asm statement.
inline void prefetch_for_reading(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

// Takes a cache line from the other cores, as a write to it would. After a plain prefetch they
// still share it, and the write has to wait for them once more. Any address will do.
inline void prefetch_for_writing(const void* address) {
#if defined(__x86_64__)
  // Compilers emit this only for named processors, though every x86-64 in use accepts it.
  asm volatile("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
  asm volatile("");
#endif
}

}  // namespace cuckood::store
