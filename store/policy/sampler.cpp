#include "store/policy/sampler.hpp"

#include <cmath>
#include <mutex>

namespace cuckood::store {
namespace {

constexpr std::size_t kMaxEvents = 4096;  // More are dropped.
constexpr std::size_t kEventsPerWakeup = 512;
// While no new item comes in, no rule can do better than another, and the shadows may rest. By then
// they have seen each of their items a few times.
constexpr std::size_t kEventsBeforeRest = 8192;

}  // namespace

void Sampler::start(double cache_bytes) {
  const std::scoped_lock lock{mutex_};
  ring_.resize(kMaxEvents);
  chances_per_byte_ = std::llround(0x1p32 * kItemsThatFit / cache_bytes);
}

void Sampler::stop() {
  const std::scoped_lock lock{mutex_};
  chances_per_byte_ = 0;
  events_until_rest_ = 0;
  taken_ = added_;
}

void Sampler::add(const Event& event) {
  // A shadow that missed a deletion would keep an item that it should not have.
  if (events_until_rest_ == 0 && !event.is_new_item && event.kind != Event::Kind::kErase) return;
  std::unique_lock lock{mutex_};
  if (chances_per_byte_ == 0) return;
  if (event.is_new_item) events_until_rest_ = kEventsBeforeRest;
  if (events_until_rest_ != 0) events_until_rest_ -= 1;
  if (!has_picked(event.hash)) picked_[event.hash % picked_.size()] = fingerprint_of(event.hash);
  const std::size_t waiting = added_ - taken_;
  if (waiting < kMaxEvents) ring_[added_++ % kMaxEvents] = event;
  lock.unlock();
  if (waiting >= kEventsPerWakeup) reader_.signal();
}

std::optional<Sampler::Batch> Sampler::take() {
  const std::scoped_lock lock{mutex_};
  if (added_ - taken_ < kBatchEvents) return std::nullopt;
  Batch batch;
  for (Event& event : batch) event = ring_[taken_++ % kMaxEvents];
  return batch;
}

}  // namespace cuckood::store
