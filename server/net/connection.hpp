#pragma once

#include <array>
#include <memory>

#include "server/net/poll_backoff.hpp"
#include "server/net/traveller.hpp"
#include "server/session/session.hpp"

namespace cuckood::server {

// What a worker lends to each connection in turn.
struct WorkerBuffers {
  explicit WorkerBuffers(ThreadCounts& counts) : workspace{counts} {}

  Workspace workspace;
  std::size_t unreported_bytes = 0;  // For MemoryLimit::spend().
  std::array<char, 128 * 1024> input;
};

// Moves bytes between one transport and its session, a bounded turn at a time. It never waits: it
// says what it wants to wait for, and the worker's event loop does that.
//
// While the client does not read its replies, its commands are paused but its input is still taken,
// since some clients write a whole pipeline before they read.
class Connection {
 public:
  static constexpr std::size_t kMaxHeldInputBytes = 32 << 20;
  // When memory is wanted, a transfer that moves less than a page in this time is dropped.
  static constexpr store::Tick kStallTicks = 2 * store::kTicksPerSecond;
  // In the fast lane, so is one that moves less than this in a tick.
  static constexpr std::size_t kFastLaneBytes = 64 * 1024;

  enum class State : std::uint8_t {
    kReading,    // For a request, or for the rest of one.
    kRunning,    // It has more to run, and waits only for its next turn.
    kParked,     // Its session waits to be woken.
    kSending,    // The client has yet to take some of a reply.
    kPacing,     // Transfer memory is tight, so it makes no reply until the socket has room.
    kLingering,  // After `quit`, it throws input away until the client closes too.
    kLeaving,    // Call leave(), and nothing else.
    kClosed,
  };
  struct Wants {
    bool readable = false;
    bool writable = false;
    bool another_turn = false;
    bool checks = false;  // It has time limits running, so call check() several times a second.
  };

  Connection(Service& service, WorkerBuffers& buffers, Traveller traveller, Waker wake);
  ~Connection();

  [[nodiscard]] int socket() const { return client_->socket(); }
  [[nodiscard]] store::Tick last_active() const { return client_->last_active; }
  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] Wants wants() const;
  // It wants a turn at that tick, even if it has not been woken.
  [[nodiscard]] store::Tick wake_at() const { return wake_at_; }

  // Only these two change the state, and an exception in them closes the connection.
  // A turn does no harm when what was wanted has not come.
  void take_turn();
  // Applies the time limits.
  void check(store::Now now);
  // From now on it answers what has already arrived, and then closes.
  void drain() { is_draining_ = true; }
  [[nodiscard]] Traveller leave();

 private:
  [[nodiscard]] State next_state() const;
  template <class Step>
  void step_and_advance(Step step);
  void advance();
  void act();
  void check_transfer(store::Now now);
  void check_socket_buffers(store::Now now);
  void check_time_limits(store::Now now);
  [[nodiscard]] bool is_still_taking_reply();
  void serve();
  void note_outcome(Session::State outcome, store::Now now);
  void hold_input();
  [[nodiscard]] std::size_t read(std::span<iovec> pieces);
  [[nodiscard]] std::size_t read(char* into, std::size_t most);
  [[nodiscard]] std::size_t read_requests(std::size_t held);
  [[nodiscard]] std::size_t read_size() const;
  [[nodiscard]] std::size_t read_value(IncomingValue& incoming);
  void count_sent(Transport::Moved moved);
  void note_short_write();
  void spend(std::size_t bytes);
  void drop(ThreadCounts::Name reason, std::string_view why);
  [[nodiscard]] bool may_hold_more_input() const;
  [[nodiscard]] bool reply_holds_pages() const {
    return sender_.uses_pages() || session_.reply_holds_pages();
  }
  [[nodiscard]] bool holds_pages() const {
    return reply_holds_pages() || input_.uses_pages() || session_.is_receiving_value();
  }
  [[nodiscard]] std::size_t pages_held() const;
  [[nodiscard]] bool is_memory_tight() const {
    return service_.transfers.is_tight(session_.tenant());
  }
  [[nodiscard]] bool is_memory_exhausted() const {
    return service_.transfers.is_exhausted(session_.tenant());
  }
  [[nodiscard]] bool is_transferring() const;
  [[nodiscard]] bool has_stalled(store::Now now);
  void forgive_time_parked(State before);
  // Null if it does none.
  [[nodiscard]] const char* harm_of_stalling() const;

  Service& service_;
  WorkerBuffers& buffers_;
  ThreadCounts& counts_;
  // Both are null once it has left.
  std::unique_ptr<Client> client_;
  std::unique_ptr<Transport> transport_;
  Session session_;
  HeldBytes input_;
  Sender sender_;
  TransferBudget::Holding holding_{service_.transfers};
  State state_ = State::kReading;
  Session::State session_state_ = Session::State::kNeedsInput;  // What follows kSending.
  store::Tick wake_at_ = store::kNeverTick;
  bool is_draining_ = false;
  bool has_input_ended_ = false;
  bool has_probed_ = false;
  bool is_proven_reader_ = false;

  PollBackoff poll_backoff_;
  const char* reason_for_closing_ = "normal";  // As watchers are told it.
  bool sends_large_values_ = false;            // A guess, from its last request.
  std::size_t moved_since_mark_ = 0;
  // While sockets hold too much: when this one was last seen to deliver, and how much it then had.
  store::Tick delivering_at_ = 0;
  std::uint64_t delivered_bytes_ = 0;
  static constexpr std::size_t kUnknown = SIZE_MAX;
  std::size_t undelivered_bytes_ = 0;  // When last looked at, or kUnknown after a write.
  store::Tick marked_at_ = 0;          // 0 unless a transfer is being timed.
  store::Tick parked_at_ = 0;
};

}  // namespace cuckood::server
