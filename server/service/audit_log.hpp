#pragma once

#include <map>
#include <mutex>

#include "server/os/log.hpp"
#include "server/service/clients.hpp"

namespace cuckood::server {

// Logs who sent the commands that affect everyone. Each command has a rate of its own, so that a
// flood of one cannot hide another. Thread-safe.
class AuditLog {
 public:
  static constexpr unsigned kLinesPerSecond = 5;

  // NOLINTNEXTLINE(bugprone-exception-escape): only if there is no memory for a line.
  ~AuditLog() {
    for (const auto& [command, rate] : rates_) {
      if (rate.left_out != 0)
        log(Level::kInfo, "{}: the last {} were not logged", command, rate.left_out);
    }
  }

  // `command` must live for ever, and `arguments` is escaped.
  void record(std::string_view command, std::string_view arguments, const Client& client,
              store::Now now) {
    std::unique_lock lock{mutex_};
    Rate& rate = rates_[command];
    if (now.seconds_since(rate.since) != 0) rate = {now.tick, 0, rate.left_out};
    if (rate.lines == kLinesPerSecond) {
      ++rate.left_out;
      return;
    }
    ++rate.lines;
    const std::uint64_t left_out = std::exchange(rate.left_out, 0);
    lock.unlock();
    log(Level::kInfo, "{}{}{} from {}{}{}", command, arguments.empty() ? "" : " ", arguments,
        client.address, client.user().empty() ? "" : fmt::format(", user {:?}", client.user()),
        left_out == 0 ? "" : fmt::format("; {} before it were not logged", left_out));
  }

 private:
  struct Rate {
    store::Tick since = 0;
    unsigned lines = 0;
    std::uint64_t left_out = 0;
  };

  std::mutex mutex_;
  std::map<std::string_view, Rate> rates_;
};

}  // namespace cuckood::server
