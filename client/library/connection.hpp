#pragma once

#include "client/library/request.hpp"
#include "client/library/socket.hpp"

namespace cuckood::client {

// What a reply that carries no value says.
Outcome outcome_of(const Reply& reply);
// For a reply that is not the one that the request was after.
[[noreturn]] void reject(const Reply& reply);

namespace detail {

// Requests and replies in the text protocols. It connects, and logs in, at the first read. All but
// attempt() throw Failure.
class Connection {
 public:
  Connection(std::string_view address, std::chrono::milliseconds timeout, Security security);

  // Runs `exchange`, which queues requests and reads their replies, and makes a value of a Failure.
  // Only this ever replaces a connection that has been lost.
  template <typename Exchange>
  auto attempt(const Exchange& exchange) -> decltype(exchange(*this)) {
    // Only an exchange that ran to its end leaves the connection fit for another.
    if (std::exchange(unfinished_, true) || (socket_ && socket_->spoiled())) close();
    restart_timeout();
    decltype(exchange(*this)) result;
    try {
      result = exchange(*this);
      unfinished_ = !input_.empty() || !output_.empty();
    } catch (const Failure& failure) {
      result.status = failure.status;
      result.message = failure.what();
    }
    if (unfinished_ || result.failed()) close();
    return result;
  }

  [[nodiscard]] std::chrono::milliseconds timeout() const { return timeout_; }
  void restart_timeout() { deadline_ = Clock::now() + timeout_; }
  void close();

  void queue(const auto&... parts) { write(output_, parts..., "\r\n"); }
  void queue_keyed(std::string_view verb, std::string_view key, const auto&... rest) {
    check_key(key);
    queue(verb, " ", key, rest...);
  }

  // It lasts until the next read.
  Reply read();
  // Nothing if none comes in that time. There must have been a read before.
  std::optional<Reply> read_within(std::chrono::milliseconds patience);

  // The argument may be empty, and so may the group.
  std::map<std::string, std::string> stats(std::string_view group, std::string_view argument = {});

 private:
  void connect();

  std::string address_;
  std::chrono::milliseconds timeout_;
  Security security_;
  Clock::time_point deadline_;
  bool unfinished_ = false;
  std::optional<Socket> socket_;
  Bytes input_;
  Bytes output_;
};

}  // namespace detail
}  // namespace cuckood::client
