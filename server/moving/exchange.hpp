#pragma once

#include <functional>
#include <memory>
#include <stdexcept>

#include "server/config/values.hpp"
#include "server/service/held_bytes.hpp"

namespace cuckood::server::moving {

// After this, the link is of no more use.
struct BadReply : std::runtime_error {
  using runtime_error::runtime_error;
  static BadReply of(std::string_view line) {
    return BadReply{"it answered " + in_quotes(line.substr(0, 100))};
  }
};

// Requests that go to memcached together, and what becomes of their replies. Once it has been sent,
// only the link's thread may use the members that are declared here.
class Exchange {
 public:
  explicit Exchange(store::Store& store) : request{store}, store_{store} {}
  virtual ~Exchange() {
    if (charged_bytes_ != 0) store_.charge(-charged_bytes_);
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  // Has the memory limit pay for what is kept on the heap until the replies have come.
  void charge(std::size_t bytes) {
    if (bytes > HeldBytes::kMaxHeapBytes)
      store_.charge(charged_bytes_ = static_cast<std::ptrdiff_t>(bytes));
  }

  // Returns true if the line is the last. Throws BadReply.
  [[nodiscard]] virtual bool take_line(std::string_view line) = 0;
  // A piece of the value that the last line announced, with its terminator.
  virtual void take_value(std::string_view /*bytes*/) {}
  // Called when no more has come for now, and after the last line.
  virtual void pause() {}
  [[nodiscard]] virtual bool can_take_more() const { return true; }
  // What must be sent because of the replies, if anything.
  [[nodiscard]] virtual std::shared_ptr<Exchange> sequel() { return nullptr; }
  // memcached is late or lost, and whoever waits must go on. Replies may still come. It appends the
  // requests that memcached must get before it can be trusted again.
  virtual void give_up(HeldBytes& /*owed*/) {}

  HeldBytes request;
  std::size_t commands = 0;  // Those that memcached's statistics count.

 protected:
  store::Store& store_;

 private:
  std::ptrdiff_t charged_bytes_ = 0;
};

// An exchange of the move's own.
class Query final : public Exchange {
 public:
  using Take = std::function<bool(std::string_view line)>;

  Query(store::Store& store, std::string_view text, Take take)
      : Exchange{store}, take_{std::move(take)} {
    request.append(text);
  }
  bool take_line(std::string_view line) override { return take_(line); }

 private:
  const Take take_;
};

// What a session waits for. Thread-safe.
class Errand {
 public:
  store::Signal news;
  [[nodiscard]] bool is_over() const { return is_over_; }

 protected:
  void end() {
    is_over_ = true;
    news.notify();
  }

 private:
  std::atomic<bool> is_over_{false};
};

}  // namespace cuckood::server::moving
