#pragma once

#include <array>
#include <bit>
#include <cstdint>

#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "store/base/key.hpp"
#include "store/memory/page.hpp"

namespace cuckood::store {

// The low 16 bits of a key's hash. 0 marks a free slot.
using Tag = std::uint16_t;

[[nodiscard]] inline Tag tag_of(Hash hash) {
  const auto tag = static_cast<Tag>(hash);
  return tag == 0 ? 1 : tag;
}

// Bit i stands for slot i.
using SlotSet = std::uint32_t;

// Eight slots of a tag and a 48-bit item reference. All zeroes is an empty bucket.
struct alignas(kCacheLineBytes) Bucket {
  static constexpr std::uint32_t kSlots = 8;

  std::array<Tag, kSlots> tags;
  std::array<std::uint32_t, kSlots> low_bits;
  std::array<std::uint16_t, kSlots> high_bits;

  [[nodiscard]] SlotSet matching(Tag tag) const {
#if defined(__SSE2__)
    const __m128i equal = _mm_cmpeq_epi16(_mm_load_si128(reinterpret_cast<const __m128i*>(this)),
                                          _mm_set1_epi16(static_cast<short>(tag)));
    return _mm_movemask_epi8(_mm_packs_epi16(equal, _mm_setzero_si128()));
#elif defined(__aarch64__)
    constexpr uint16x8_t kSlotBits{1, 2, 4, 8, 16, 32, 64, 128};
    return vaddvq_u16(vandq_u16(vceqq_u16(vld1q_u16(tags.data()), vdupq_n_u16(tag)), kSlotBits));
#else
    SlotSet slots = 0;
    for (std::uint32_t slot = 0; slot < kSlots; ++slot) slots |= SlotSet{tags[slot] == tag} << slot;
    return slots;
#endif
  }

  [[nodiscard]] SlotSet free_slots() const { return matching(0); }

  [[nodiscard]] ItemRef item(std::uint32_t slot) const {
    return ItemRef{high_bits[slot]} << 32 | low_bits[slot];
  }

  void put(std::uint32_t slot, Tag tag, ItemRef ref) {
    tags[slot] = tag;
    low_bits[slot] = static_cast<std::uint32_t>(ref);
    high_bits[slot] = static_cast<std::uint16_t>(ref >> 32);
  }
};
static_assert(sizeof(Bucket) == kCacheLineBytes, "probing a bucket should touch one cache line");

[[nodiscard]] inline std::uint32_t first_slot(SlotSet slots) { return std::countr_zero(slots); }

// One slot of some bucket, or none. Valid until the next insertion or rebuild step.
struct Slot {
  Bucket* bucket = nullptr;
  std::uint32_t index = 0;

  explicit operator bool() const { return bucket != nullptr; }
  [[nodiscard]] ItemRef item() const { return bucket->item(index); }
  void point_to(ItemRef ref) const { bucket->put(index, bucket->tags[index], ref); }
  void clear() const { bucket->tags[index] = 0; }
};

// The slot with this tag whose item `accept` accepts.
template <class Accept>
[[nodiscard]] Slot find_in(Bucket& bucket, Tag tag, Accept& accept) {
  for (SlotSet slots = bucket.matching(tag); slots != 0; slots &= slots - 1) {
    if (accept(bucket.item(first_slot(slots)))) return {&bucket, first_slot(slots)};
  }
  return {};
}

}  // namespace cuckood::store
