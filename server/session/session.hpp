#pragma once

#include <array>
#include <memory>
#include <span>

#include "protocol/parser.hpp"
#include "server/session/incoming_value.hpp"
#include "server/session/login.hpp"

namespace cuckood::server {

class Relaying;

// A parsed command, waiting for its cache misses.
struct Request {
  protocol::Command command;
  store::Key key;
  std::string_view data;         // The data block, if it came with the command.
  bool data_is_to_come = false;  // No request after it is run in its batch.
  std::size_t start = 0;
  std::size_t end = 0;            // Where parsing goes on after it,
  protocol::Parser parser_after;  // and how.

  void screen(const Rights& rights);
};

// What a worker lends to each session in turn. Nothing in it outlasts a turn.
struct Workspace {
  static constexpr std::size_t kBatchSize = store::Prefetcher::kMaxKeys;

  explicit Workspace(ThreadCounts& worker_counts) : counts{worker_counts} {}

  ThreadCounts& counts;
  std::size_t commands_run = 0;
  std::uint64_t work_at_end_of_turn = 0;  // In Store::work_of_this_thread().
  // Copying this takes a few vector moves. Assigning {} compiles to a slow string instruction.
  const protocol::Command blank{};
  std::array<Request, kBatchSize> batch;
  std::array<protocol::KeyBuffer, kBatchSize> decoded_keys;
  Output output;
};

// One connection's conversation, with no socket: bytes go in, and replies come out in the
// workspace. Commands are parsed a batch at a time, so that the store can fetch for all at once.
class Session {
 public:
  // A request up to this size is left with the caller until it is whole.
  static constexpr std::size_t kMaxPartialRequestBytes = HeldBytes::kMaxHeapBytes;

  enum class State : std::uint8_t {
    kNeedsInput,
    kHasMoreToDo,  // Its turn is over: the output is full, or others have waited long enough.
    kWaiting,      // For something other than its client, as a store::Wait says.
    kQuit,
    kGreeted,  // By a successor, whose connection this is from now on.
    kBroken,   // The client is out of step, or is no client.
  };
  struct Progress {
    std::size_t consumed;
    State state;
    store::Tick wake_at = store::kNeverTick;  // While it waits.
  };

  Session(Service& service, Workspace& workspace, Client& client, Waker wake)
      : service_{service},
        workspace_{workspace},
        client_{client},
        wake_{std::move(wake)},
        parser_{client.kind.wire.value_or(service.options.wire)},
        login_{service.options} {}

  // Takes one turn. What it does not consume must start the input of the next.
  [[nodiscard]] Progress run(std::string_view input, store::Now now);

  // Whether the server has given up its keys, and the session can go on at the successor.
  [[nodiscard]] bool is_ready_to_leave() const {
    return service_.handover.has_given_up_keys && can_leave();
  }
  // These are the last call here, and the first call there.
  void leave(Luggage& luggage);
  void resume(const Bookmark& bookmark);

  [[nodiscard]] bool reply_holds_pages() const { return pending_ && pending_->holds_pages(); }
  // If so, it takes and ignores input even while it waits, so that the client's leaving is noticed.
  [[nodiscard]] bool is_watching() const { return pending_ && pending_->is_endless(); }
  [[nodiscard]] bool is_receiving_value() const { return incoming() != nullptr; }
  // For counting its use of memory: that of its last key, or else its user's.
  [[nodiscard]] store::TenantId tenant() const {
    return client_.rights().reads[last_tenant_] ? last_tenant_ : client_.rights().first_tenant();
  }
  [[nodiscard]] Login& login() { return login_; }
  [[nodiscard]] const Login& login() const { return login_; }
  // The value that is arriving, or null.
  [[nodiscard]] IncomingValue* incoming() const {
    return pending_ ? pending_->as_incoming_value() : nullptr;
  }

 private:
  [[nodiscard]] bool can_leave() const;
  // These return false if they need more input to do anything.
  [[nodiscard]] bool run_first_bytes(Turn& turn);
  [[nodiscard]] bool run_before_login(Turn& turn);
  [[nodiscard]] bool run_batch(Turn& turn);
  // It takes no lock.
  [[nodiscard]] std::span<Request> parse_batch(std::string_view input, protocol::Parser parser);
  // These are in session_in_transit.cpp. The first gives the commands that may run here now. If
  // there are none, it may have left something pending.
  [[nodiscard]] std::span<Request> parse_batch_in_transit(Turn& turn);
  [[nodiscard]] std::span<Request> parse_allowed_batch(std::string_view input,
                                                       protocol::Parser parser, moving::Stage move);
  void pull_keys(const Turn& turn);
  // These return false if the first command must be run here.
  [[nodiscard]] bool relay_commands(Turn& turn);
  [[nodiscard]] bool add_to(Relaying& relaying, const Request& request, const KeyCommands& keys);

  void execute(Request& request, Turn& turn);
  void execute_store(Request& request, Turn& turn);
  void execute_keyless(const protocol::Command& command, Turn& turn);
  void fetch_for(std::span<const Request> requests, store::Now now);
  [[nodiscard]] bool is_turn_over() const {
    return workspace_.output.is_full() ||
           store::Store::work_of_this_thread() >= workspace_.work_at_end_of_turn;
  }

  Service& service_;
  Workspace& workspace_;
  Client& client_;
  const Waker wake_;
  protocol::Parser parser_;
  Login login_;
  bool has_begun_ = false;
  store::TenantId last_tenant_ = store::kOtherKeys;
  std::size_t bytes_to_skip_ = 0;
  // The commands in so much of the input have had their keys pulled, in that stage of a move.
  std::size_t pulled_bytes_ = 0;
  std::uint16_t pulled_in_stage_ = 0;
  std::uint64_t pulled_with_rights_ = 0;
  Fetcher fetcher_{service_.store, wake_};
  std::unique_ptr<Pending> pending_;
  std::optional<State> ending_;
};

}  // namespace cuckood::server
