#pragma once

#include <fmt/format.h>

#include <string_view>

// The log, on standard error. Escape whatever came from outside, with {:?}. This wraps spdlog to
// keep its headers in one file.

namespace cuckood::server {

enum class Level { kError, kWarning, kInfo, kVerbose, kVeryVerbose };
enum class LogFormat { kText, kJson };

inline constexpr std::size_t kMaxVerbosity = 2;

void start_log();
// No other thread may be running.
void move_log_to_syslog();
void set_log_format(LogFormat format);
void set_verbosity(std::size_t verbosity);
[[nodiscard]] unsigned verbosity();
[[nodiscard]] bool is_logged(Level level);
void write_log(Level level, std::string_view message);

template <class... Arguments>
void log(Level level, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (is_logged(level))
    write_log(level, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace cuckood::server
