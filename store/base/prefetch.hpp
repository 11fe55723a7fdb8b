#pragma once

namespace cuckood::store {

// Takes a cache line from the other cores, as a write to it would. After a plain prefetch they
// still share it, and the write has to wait for them once more. Any address will do.
inline void prefetch_for_writing(const void* address) {
#if defined(__x86_64__)
  // Compilers emit this only for named processors, though every x86-64 in use accepts it.
  asm volatile("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace cuckood::store
