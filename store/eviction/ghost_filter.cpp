#include "store/eviction/ghost_filter.hpp"

#include <algorithm>

namespace cuckood::store {
namespace {

constexpr std::uint32_t kEpochs = 8;
constexpr std::uint32_t kLiveEpochs = 5;
constexpr std::size_t kMaxKicks = 512;
// Bounds one call's work when the window has shrunk ahead of the filter.
constexpr std::size_t kMaxBucketsCleanedPerCall = 1024;

}  // namespace

void GhostFilter::reset(std::size_t pages) {
  buckets_.plan(pool_, pages);
  added_in_epoch_ = cleaned_in_epoch_ = 0;
}

bool GhostFilter::is_live(Ghost ghost) const {
  static_assert(kEpochs == 1U << kEpochBits);
  return ghost != 0 && (epoch_ - ghost) % kEpochs < kLiveEpochs;
}

std::optional<std::uint32_t> GhostFilter::free_slot(std::uint32_t bucket) const {
  const auto& ghosts = buckets_[bucket];
  for (std::uint32_t slot = 0; slot < kSlots; ++slot) {
    if (!is_live(ghosts[slot])) return slot;
  }
  return std::nullopt;
}

std::array<std::uint32_t, 1> GhostFilter::other_buckets(Position at) const {
  return {partner(at.bucket, ghost(at) >> kEpochBits, buckets_.size())};
}

void GhostFilter::remember(Hash hash, std::size_t window) {
  if (buckets_.size() == 0) return;
  age(window);
  const auto both = homes(hash, buckets_.size());
  const auto place = [&]() -> Position {
    for (const std::uint32_t home : both) {
      if (const auto slot = free_slot(home)) return {home, *slot};
    }
    const auto freed = free_a_slot(*this, both, kMaxKicks);
    return freed ? freed->position : Position{both[0], 0};
  };
  ghost(place()) = static_cast<Ghost>(fingerprint_of(hash) << kEpochBits | epoch_ % kEpochs);
}

bool GhostFilter::recall(Hash hash) {
  if (buckets_.size() == 0) return false;
  for (const std::uint32_t home : homes(hash, buckets_.size())) {
    for (Ghost& candidate : buckets_[home]) {
      if (candidate >> kEpochBits != fingerprint_of(hash) || !is_live(candidate)) continue;
      candidate = 0;
      return true;
    }
  }
  return false;
}

// Epoch numbers repeat, so lapsed ghosts must be wiped before theirs comes round again. Each epoch
// wipes one half of the filter, a little with every call.
void GhostFilter::age(std::size_t window) {
  const std::size_t half = buckets_.size() / 2;
  const std::size_t capacity = buckets_.size() * kSlots * 9 / 10;
  const std::size_t epoch_length =
      std::max<std::size_t>(std::min(window, capacity) / kLiveEpochs, 1);
  if (added_in_epoch_ >= epoch_length && cleaned_in_epoch_ == half) {
    ++epoch_;
    added_in_epoch_ = cleaned_in_epoch_ = 0;
  }
  ++added_in_epoch_;
  const std::size_t goal = std::min(
      {half, half * added_in_epoch_ / epoch_length, cleaned_in_epoch_ + kMaxBucketsCleanedPerCall});
  for (; cleaned_in_epoch_ < goal; ++cleaned_in_epoch_) {
    for (Ghost& each : buckets_[epoch_ % 2 * half + cleaned_in_epoch_]) {
      each = is_live(each) ? each : 0;
    }
  }
}

}  // namespace cuckood::store
