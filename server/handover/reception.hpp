#pragma once

#include <list>
#include <mutex>
#include <thread>

#include "server/handover/meeting.hpp"
#include "server/service/service.hpp"

namespace cuckood::server {

// The abstract Unix socket at which a server meets successors on its own host.
struct Door {
  // Call it as the user that will serve. It has no socket if the system has none of that kind.
  [[nodiscard]] static Door open();

  Descriptor socket;
  std::string name;
};

// The old server's side of a meeting. It lets in one successor at a time. Thread-safe.
class Reception {
 public:
  struct Host {
    // These are called on threads of its own. The first gives what only the host knows.
    std::function<Offer()> make_offer;
    std::function<void(Links)> begin_handover;
  };

  // `key` is empty if there is none.
  Reception(Service& service, std::string door_name, std::string key, Host host);

  // Takes a link that has come through the door, or whose greeting has been answered.
  void welcome(Descriptor socket, bool is_through_door);
  // Whether a successor has been let in. If so, no other is until reopen().
  [[nodiscard]] bool has_successor();
  void reopen();

 private:
  struct Guest {
    std::atomic<bool> has_left{false};
    std::jthread thread;
  };
  struct Gathering {
    std::uint64_t ticket;
    std::size_t channels;
    std::chrono::steady_clock::time_point deadline;
    Links links;
    std::string successor;  // For the log.
  };

  void meet(Descriptor socket, bool is_through_door, const std::stop_token& stop);
  void answer_hello(Handshake& link, Frame frame, const std::string& who);
  void answer_join(Handshake& link, Join join);
  [[nodiscard]] std::string current_key();
  void log_refusal(std::string_view who, std::string_view why);
  // It needs the lock.
  [[nodiscard]] bool is_taken();

  Service& service_;
  const std::string door_name_;
  const bool has_key_;
  const Host host_;

  std::mutex mutex_;  // Guards the next four.
  std::string key_;
  std::optional<Gathering> gathering_;
  bool is_handing_over_ = false;
  store::Tick refusal_logged_at_ = 0;

  std::mutex guests_mutex_;
  std::list<Guest> guests_;  // Last, so that they end first.
};

}  // namespace cuckood::server
