#pragma once

#include <condition_variable>
#include <thread>

#include "server/handover/visit.hpp"
#include "server/service/service.hpp"

namespace cuckood::server {

// For a server that has been told to stop: keeps looking where its shared address leads.
class AddressWatch {
 public:
  using Stopwatch = std::chrono::steady_clock;

  explicit AddressWatch(const Service& service)
      : thread_{[this, &service](const std::stop_token& stop) { watch(service, stop); }} {}

  // If so, a successor cannot find this server, or has not. Then it starts empty, and this server's
  // clients must not go on using a second cache.
  [[nodiscard]] bool has_lost_address() const { return has_lost_address_; }
  [[nodiscard]] Stopwatch::time_point last_led_here() const { return last_led_here_; }

 private:
  void watch(const Service& service, const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any pause;
    std::unique_lock lock{mutex};
    for (Destination before = Destination::kThisServer; !stop.stop_requested();) {
      const Destination now =
          find_destination(service.options, service.handover.answer_to_greeting);
      if (now == Destination::kThisServer) last_led_here_ = Stopwatch::now();
      // One lost packet is no proof.
      has_lost_address_ = now == Destination::kAnotherServer ||
                          (now == Destination::kNobody && before != Destination::kThisServer);
      before = now;
      pause.wait_for(lock, stop, std::chrono::milliseconds{100}, [] { return false; });
    }
  }

  std::atomic<bool> has_lost_address_{false};
  std::atomic<Stopwatch::time_point> last_led_here_{Stopwatch::now()};
  std::jthread thread_;
};

}  // namespace cuckood::server
