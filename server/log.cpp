#include "server/log.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>

namespace cuckood::server {
namespace {

spdlog::level::level_enum to_spdlog(Level level) {
  using namespace spdlog::level;
  return std::array{err, warn, info, debug, trace}[static_cast<std::size_t>(level)];
}

}  // namespace

void start_log() {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("cuckood"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
}

void set_verbosity(unsigned verbosity) {
  const auto level = static_cast<unsigned>(Level::kInfo) + std::min(verbosity, kMaxVerbosity);
  spdlog::default_logger_raw()->set_level(to_spdlog(static_cast<Level>(level)));
}

unsigned verbosity() {
  return is_logged(Level::kVeryVerbose) ? 2 : is_logged(Level::kVerbose) ? 1 : 0;
}

bool is_logged(Level level) { return spdlog::default_logger_raw()->should_log(to_spdlog(level)); }

void write_log(Level level, std::string_view message) {
  spdlog::default_logger_raw()->log(to_spdlog(level), message);
}

}  // namespace cuckood::server
