#include "server/handover/pacer.hpp"

#include <algorithm>
#include <utility>

namespace cuckood::server {
namespace {

using namespace std::chrono_literals;

// So that a fill ends, however busy the machines are.
constexpr double kLeastRate = 48e6;
constexpr double kMostRate = 1e10;
constexpr double kMostWindowBytes = 16 << 20;

}  // namespace

void Pacer::review(std::uint64_t bytes, Stopwatch::time_point now) {
  const Seconds elapsed = now - reviewed_at_;
  if (elapsed < std::max<Seconds>(10ms, 4 * round_trip_)) return;
  rate_ = std::max(static_cast<double>(bytes - bytes_at_review_) / elapsed.count(), rate_ * 0.9);
  // A pull is late if the link has a queue, or if either server waits for a core.
  const bool is_late = longest_pull_ > 2 * round_trip_ + 2ms;
  most_rate_ = is_late ? std::min(most_rate_, rate_) * 0.7
                       : most_rate_ * (longest_pull_ != 0s ? 1.03 : 1.25);
  most_rate_ = std::clamp(most_rate_, kLeastRate, kMostRate);
  reviewed_at_ = now;
  bytes_at_review_ = bytes;
  longest_pull_ = {};
}

std::size_t Pacer::window(std::uint64_t bytes, Stopwatch::duration pull,
                          Stopwatch::time_point now) {
  longest_pull_ = std::max(longest_pull_, pull);
  review(bytes, now);
  const auto unpaid = static_cast<double>(bytes - std::exchange(bytes_paid_, bytes));
  paid_until_ = std::max(paid_until_, now - 2ms) +
                std::chrono::duration_cast<Stopwatch::duration>(Seconds{unpaid / most_rate_});
  // Pulled items may come faster than that, and are no debt for the rest.
  paid_until_ = std::min(paid_until_, now + 20ms);
  if (paid_until_ > now) return 0;

  // Too few bytes leave the link idle, and a pull waits behind all that are too many. So it is a
  // little more than arrives in a round trip, and grows until something else limits the rate.
  const double fitting = rate_ * Seconds{1.3 * round_trip_ + 300us}.count();
  const double least = std::min<double>(most_rate_ * Seconds{1ms}.count(), 256 << 10);
  return static_cast<std::size_t>(std::clamp(fitting, least, kMostWindowBytes));
}

}  // namespace cuckood::server
