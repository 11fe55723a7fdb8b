#include "client/library/key_dump.hpp"

#include <thread>

namespace cuckood::client::detail {
namespace {

// memcached's one crawler is at other work, or is just stopping, or its table is growing.
bool is_busy(std::string_view line) {
  return line.starts_with("BUSY") || line == "ERROR an unknown error happened" ||
         line == "ERROR locked try again later";
}

}  // namespace

KeyDump::~KeyDump() {
  if (!has_started_crawler_) return;
  server_.close();  // It may be in the middle of anything.
  // If this fails, the crawler only stays idle.
  static_cast<void>(server_.attempt([](Connection& server) {
    server.queue("lru_crawler disable");
    return outcome_of(server.read());
  }));
}

Reply KeyDump::first_line(std::chrono::milliseconds patience) {
  // By "all", memcached misses items that move between its queues. But old versions lack "hash".
  std::string_view classes = "hash";
  for (const auto give_up_at = Clock::now() + patience;;) {
    server_.restart_timeout();
    server_.queue("lru_crawler metadump ", classes);
    Reply reply = server_.read();
    if (reply.line == "OK") reply = server_.read();  // Older servers start with the first key.

    if (reply.line.starts_with("BADCLASS") && classes == "hash") {
      classes = "all";
    } else if (reply.line == "CLIENT_ERROR lru crawler disabled" && !has_started_crawler_) {
      server_.queue("lru_crawler enable");
      if (const Reply answer = server_.read(); answer.line != "OK") reject(answer);
      has_started_crawler_ = true;
    } else if (is_busy(reply.line) && Clock::now() < give_up_at) {
      std::this_thread::sleep_for(std::chrono::milliseconds{20});
    } else {
      return reply;
    }
  }
}

void KeyDump::run(const std::function<bool(std::string_view)>& visit,
                  std::chrono::milliseconds patience) {
  for (Reply reply = first_line(patience); reply.kind != Reply::Kind::kEnd;
       reply = server_.read()) {
    if (!reply.line.starts_with("key=")) reject(reply);
    if (!visit(reply.line)) return server_.close();  // The only way to stop a listing.
    server_.restart_timeout();
  }
}

}  // namespace cuckood::client::detail
