#pragma once

#include <condition_variable>
#include <thread>

#include "server/handover/visit.hpp"
#include "server/service/service.hpp"

namespace cuckood::server {

// Keeps looking where a server's shared address leads. If a successor does not find the server
// there, it starts empty, and the server's clients must not go on using a second cache.
class AddressWatch {
 public:
  using Stopwatch = std::chrono::steady_clock;

  // It calls `on_displaced` on its own thread.
  AddressWatch(const Service& service, std::function<void()> on_displaced)
      : service_{service}, on_displaced_{std::move(on_displaced)} {}

  // It has led here, and now leads to another server.
  [[nodiscard]] bool is_displaced() const { return has_led_here_ && leads_to_another_; }
  // One lost packet is no proof.
  [[nodiscard]] bool leads_elsewhere() const { return leads_to_another_ || looks_in_vain_ >= 2; }
  [[nodiscard]] Stopwatch::time_point last_led_here() const { return last_led_here_; }

  void forget() {
    leads_to_another_ = false;
    looks_in_vain_ = 0;
    last_led_here_ = Stopwatch::now();
  }
  // For a server that has been told to stop.
  void look_often() {
    forget();
    interval_ = std::chrono::milliseconds{100};
  }

 private:
  void watch(const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any pause;
    std::unique_lock lock{mutex};
    while (!stop.stop_requested()) {
      const Destination found =
          find_destination(service_.options, service_.handover.answer_to_greeting);
      leads_to_another_ = found == Destination::kAnotherServer;
      if (found == Destination::kThisServer) {
        forget();
        has_led_here_ = true;
      } else {
        ++looks_in_vain_;
      }
      if (is_displaced()) on_displaced_();
      pause.wait_for(lock, stop, interval_.load(), [] { return false; });
    }
  }

  const Service& service_;
  const std::function<void()> on_displaced_;
  std::atomic<std::chrono::milliseconds> interval_{std::chrono::seconds{1}};
  std::atomic<bool> has_led_here_{false};
  std::atomic<bool> leads_to_another_{false};
  std::atomic<std::uint64_t> looks_in_vain_{0};  // In a row.
  std::atomic<Stopwatch::time_point> last_led_here_{Stopwatch::now()};
  std::jthread thread_{[this](const std::stop_token& stop) { watch(stop); }};
};

}  // namespace cuckood::server
