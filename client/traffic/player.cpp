#include "client/traffic/player.hpp"

#include <algorithm>
#include <utility>

namespace cuckood::traffic {

void Player::add(const Request& request) {
  // A key that has just been missed must be stored before it is read again.
  const auto reads_it = [&](const Request& earlier) {
    return earlier.is_read && earlier.object.id == request.object.id;
  };
  if (std::ranges::any_of(batch_, reads_it)) send();
  batch_.push_back(request);
  batch_bytes_ += request.object.bytes;
  if (batch_.size() >= kMostBatchRequests || batch_bytes_ >= most_batch_bytes_) send();
}

void Player::send() {
  target_.run(batch_);
  batch_bytes_ = 0;
  for (const Request& request : std::exchange(batch_, {})) {
    if (request.missed) batch_.push_back({request.object});
    if (!request.counts) continue;
    for (Score* score : {&score_, &by_class_[request.object.counted_in]}) {
      ++score->reads;
      score->misses += request.missed ? 1 : 0;
    }
  }
}

Score Player::finish() {
  while (!batch_.empty()) send();
  return std::exchange(score_, {});
}

}  // namespace cuckood::traffic
