#include "store/eviction/sampler.hpp"

#include <cmath>
#include <mutex>

namespace cuckood::store {

void Sampler::start(double cache_bytes) {
  const std::scoped_lock lock{mutex_};
  ring_.resize(kMaxEvents / thinning_);
  chances_per_byte_ =
      std::llround(0x1p32 * kItemsThatFit / cache_bytes / static_cast<double>(thinning_));
}

void Sampler::stop() {
  const std::scoped_lock lock{mutex_};
  chances_per_byte_ = 0;
  taken_ = added_;
  is_half_full_ = false;
}

void Sampler::add(const Event& event) {
  std::unique_lock lock{mutex_};
  if (chances_per_byte_ == 0) return;
  if (event.bytes != 0 && !has_picked(event.hash)) {
    Relaxed<Pair>& pair = picked_[event.hash & (picked_.size() - 1)];
    pair = {fingerprint_of(event.hash), pair.get().newer};
  }
  const std::size_t waiting = added_ - taken_;
  if (waiting < ring_.size()) ring_[added_++ & (ring_.size() - 1)] = event;
  if (waiting == ring_.size() / 2) is_half_full_ = true;
  const bool is_worth_waking = waiting >= ring_.size() / 8;
  lock.unlock();
  if (is_worth_waking) reader_.signal();
}

std::span<Event> Sampler::take(Batch& batch, std::size_t least) {
  const std::scoped_lock lock{mutex_};
  if (added_ - taken_ < least) return {};
  const std::span events{batch.data(), std::min(added_ - taken_, batch.size())};
  for (Event& event : events) event = ring_[taken_++ & (ring_.size() - 1)];
  if (is_half_full_ && added_ - taken_ <= ring_.size() / 2) is_half_full_ = false;
  return events;
}

}  // namespace cuckood::store
