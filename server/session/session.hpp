#pragma once

#include <array>
#include <memory>
#include <span>

#include "protocol/parser.hpp"
#include "server/session/incoming_value.hpp"
#include "server/session/listings.hpp"
#include "server/session/login.hpp"
#include "store/prefetcher.hpp"

namespace cuckood::server {

// A parsed command, waiting for its cache misses.
struct Request {
  protocol::Command command;
  store::Key key;
  std::string_view data;          // The data block, if it came with the command.
  bool data_is_to_come = false;   // Such a request is the last of its batch.
  std::size_t end = 0;            // Where parsing goes on after it,
  protocol::Parser parser_after;  // and how.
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
  static constexpr std::size_t kMaxPartialRequestBytes = 6 * 1024;

  enum class State : std::uint8_t {
    kNeedsInput,
    kHasMoreToDo,  // Its turn is over: the output is full, or others have waited long enough.
    kWaiting,  // For something other than its client. The Waker is called when that may have come.
    kQuit,
    kBroken,  // The client is out of step, or is no client.
  };
  struct Progress {
    std::size_t consumed;
    State state;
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

  // To be called several times a second while it waits, with how many bytes could be given to it.
  void check(store::Now now, std::size_t bytes_ready) {
    if (incoming_) incoming_->note_bytes_ready(bytes_ready);
    // The last two give up on a disk that is stuck.
    if (login_.is_refusal_due(now) || recall_ || listing_) wake_();
  }

  [[nodiscard]] bool is_receiving_value() const { return incoming_ != nullptr; }
  [[nodiscard]] bool reply_holds_pages() const { return listing_ && listing_->holds_pages(); }
  // If so, it takes and ignores input even while it waits, so that the client's leaving is noticed.
  [[nodiscard]] bool is_watching() const { return listing_ && listing_->is_endless(); }
  [[nodiscard]] Login& login() { return login_; }
  [[nodiscard]] const Login& login() const { return login_; }
  // The value that is arriving, or null.
  [[nodiscard]] IncomingValue* incoming() const { return incoming_.get(); }

 private:
  [[nodiscard]] std::span<Request> parse_batch(std::string_view input, std::size_t at,
                                               KeyCommands& key_commands);
  [[nodiscard]] static bool take_data(Request& request, std::string_view input, std::size_t start,
                                      KeyCommands& key_commands);
  // Returns how many of the requests were run.
  [[nodiscard]] std::size_t run_batch(std::span<Request> batch, KeyCommands& key_commands);
  // Returns whether the batch may go on.
  [[nodiscard]] bool execute(const Request& request, KeyCommands& key_commands);
  bool execute_keyless(const protocol::Command& command, store::Now now);
  void recall_for(std::span<const Request> requests, store::Now now);
  void recall(std::span<const store::Recall::Wanted> keys, store::Now now);
  [[nodiscard]] bool must_wait(store::Now now);
  [[nodiscard]] bool is_turn_over() const {
    return workspace_.output.is_full() ||
           store::Store::work_of_this_thread() >= workspace_.work_at_end_of_turn;
  }
  void execute_store(const Request& request, KeyCommands& key_commands);

  Service& service_;
  Workspace& workspace_;
  Client& client_;
  const Waker wake_;
  protocol::Parser parser_;
  Login login_;
  std::size_t bytes_to_skip_ = 0;
  std::unique_ptr<IncomingValue> incoming_;
  std::unique_ptr<Listing> listing_;
  std::unique_ptr<store::Recall> recall_;  // The last one, until the client has been answered.
  unsigned fruitless_recalls_ = 0;
  std::optional<State> ending_;
};

}  // namespace cuckood::server
