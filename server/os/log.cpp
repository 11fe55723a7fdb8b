#include "server/os/log.hpp"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/sinks/syslog_sink.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <boost/json/serialize.hpp>

namespace cuckood::server {
namespace {

spdlog::level::level_enum to_spdlog(Level level) {
  using namespace spdlog::level;
  return std::array{err, warn, info, debug, trace}[static_cast<std::size_t>(level)];
}

class JsonMessage : public spdlog::custom_flag_formatter {
 public:
  static constexpr char kFlag = '*';

  void format(const spdlog::details::log_msg& entry, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    line.append(boost::json::serialize(
        boost::json::string_view{entry.payload.data(), entry.payload.size()}));
  }
  [[nodiscard]] std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<JsonMessage>();
  }
};

}  // namespace

void start_log() {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("cuckood"));
  set_log_format(LogFormat::kText);
}

void move_log_to_syslog() {
  spdlog::default_logger_raw()->sinks() = {
      std::make_shared<spdlog::sinks::syslog_sink_mt>("cuckood", LOG_PID, LOG_DAEMON, false)};
}

void set_log_format(LogFormat format) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<JsonMessage>(JsonMessage::kFlag)
      .set_pattern(format == LogFormat::kJson
                       ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%*})"
                       : "%Y-%m-%dT%H:%M:%S.%eZ %l: %v");
  spdlog::set_formatter(std::move(formatter));
}

void set_verbosity(std::size_t verbosity) {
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
