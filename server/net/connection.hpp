#pragma once

#include <array>
#include <functional>
#include <memory>

#include "server/commands/session.hpp"
#include "server/net/eagerness.hpp"
#include "server/net/sender.hpp"

namespace cuckood::server {

// What a worker lends to each connection in turn.
struct WorkerBuffers {
  explicit WorkerBuffers(Counters& counters) : workspace{counters} {}

  Workspace workspace;
  std::array<char, 128 * 1024> input;
};

// Moves bytes between one socket and its session, a bounded turn at a time. It never waits: it
// says what it wants to wait for, and the worker's event loop does that.
//
// While the client does not read its replies, its commands are paused but its input is still taken,
// since some clients write a whole pipeline before they read.
class Connection {
 public:
  static constexpr std::size_t kMaxHeldInputBytes = 32 << 20;
  // When memory is wanted, a transfer that moves less than a page in this time is dropped.
  static constexpr store::Tick kStallTicks = 2 * store::kTicksPerSecond;

  struct Wants {
    bool readable = false;
    bool writable = false;
    bool another_turn = false;
    bool checks = false;  // Call check() several times a second.
    bool close = false;
  };

  // `wake` may be called from any thread, and asks for a turn.
  Connection(Service& service, WorkerBuffers& buffers, std::unique_ptr<Client> client,
             std::function<void()> wake);
  ~Connection();

  [[nodiscard]] int socket() const { return client_->socket(); }

  [[nodiscard]] Wants take_turn();
  // Applies the time limits.
  [[nodiscard]] Wants check(store::Now now);
  // From now on it answers what has already arrived, and then closes.
  void drain() { is_draining_ = true; }

 private:
  using State = Session::State;

  void serve();
  void hold_input();
  void linger();
  [[nodiscard]] std::size_t read(std::span<iovec> pieces);
  [[nodiscard]] std::size_t read(char* into, std::size_t most);
  [[nodiscard]] std::size_t read_requests(std::size_t held);
  [[nodiscard]] std::size_t read_size() const;
  [[nodiscard]] std::size_t read_value(Upload& upload);
  void count_sent(Transport::Moved moved);
  void drop(Count reason, std::string_view why);
  [[nodiscard]] bool may_hold_more_input() const;
  [[nodiscard]] bool is_transferring() const;
  [[nodiscard]] bool has_stalled(store::Now now);
  [[nodiscard]] Wants wants();
  [[nodiscard]] Wants wants_of_session();

  Service& service_;
  WorkerBuffers& buffers_;
  Counters& counters_;
  const std::unique_ptr<Client> client_;
  Transport transport_;
  Session session_;
  HeldBytes input_;
  Sender sender_;
  Eagerness eagerness_;
  State state_ = State::kNeedsInput;
  bool sends_large_values_ = false;
  bool awaits_room_ = false;
  bool input_has_ended_ = false;
  bool is_draining_ = false;
  bool is_lingering_ = false;
  bool is_dead_ = false;
  std::size_t moved_since_mark_ = 0;
  store::Tick marked_at_ = 0;  // 0 unless a transfer is being timed.
};

}  // namespace cuckood::server
