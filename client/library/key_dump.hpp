#pragma once

#include "client/library/connection.hpp"

namespace cuckood::client::detail {

// Lists a server's keys with `lru_crawler metadump`, any number of times.
//
// memcached with `-o no_modern` runs no crawler, so this starts it and, when destroyed, stops it
// again. That is not done for each listing, since every stop leaks a thread's stack there.
class KeyDump {
 public:
  explicit KeyDump(Connection& server) : server_{server} {}
  KeyDump(const KeyDump&) = delete;
  KeyDump& operator=(const KeyDump&) = delete;
  ~KeyDump();

  // Calls `visit` with each line, until it returns false. Throws Failure unless it does that or the
  // listing is whole. The timeout applies to each line, and `patience` to a crawler that is busy.
  void run(const std::function<bool(std::string_view)>& visit, std::chrono::milliseconds patience);

 private:
  Reply first_line(std::chrono::milliseconds patience);

  Connection& server_;
  bool has_started_crawler_ = false;
};

}  // namespace cuckood::client::detail
