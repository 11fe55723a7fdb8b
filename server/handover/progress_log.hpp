#pragma once

#include "server/os/log.hpp"
#include "server/service/service.hpp"

namespace cuckood::server {

// Says now and then how far a fill has come.
class ProgressLog {
 public:
  explicit ProgressLog(const Service& service) : service_{service} {}

  void log_if_due(std::string_view doing) {
    constexpr std::uint32_t kSecondsBetweenLines = 2;
    const store::Now now = service_.clock.read();
    if (now.seconds_since(logged_at_) < kSecondsBetweenLines) return;
    logged_at_ = now.tick;
    const store::handover::Progress& progress = service_.handover.progress;
    log(Level::kInfo, "{}: {} items moved, and {} left in {} MB; about {} s to go", doing,
        progress.items_moved.get(), progress.items_left.get(), progress.bytes_left / kMebibyte,
        progress.seconds_left.get());
  }
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>{std::chrono::steady_clock::now() - began_}.count();
  }

 private:
  const Service& service_;
  store::Tick logged_at_ = service_.clock.read().tick;
  const std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

}  // namespace cuckood::server
