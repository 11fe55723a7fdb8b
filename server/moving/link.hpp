#pragma once

#include <deque>
#include <set>

#include "server/moving/queries.hpp"
#include "server/os/transport.hpp"

namespace cuckood::server::moving {

// A connection that is being made.
struct Dialled {
  std::unique_ptr<Transport> transport;
  std::string address;  // Our end, as memcached would write it.
  std::function<std::string()> why_it_ended;
};

// One connection to memcached. It logs in, finds itself among memcached's clients, and then carries
// exchanges in order. Nothing here blocks. For one thread.
class Link {
 public:
  // `login` is "user password", or empty.
  Link(store::Store& store, Dialled dialled, std::string login);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  void send(std::shared_ptr<Exchange> exchange) { unsent_.push_back(std::move(exchange)); }
  // Returns whether it moved any bytes.
  bool step(store::Tick tick);
  bool write();
  // Those that have not begun to be written never will be.
  void give_up(HeldBytes& owed);
  // Nor will what the kernel holds, once the link has gone.
  void discard_unsent() { dialled_.transport->discard_on_closing(); }

  [[nodiscard]] bool is_ready() const { return !name_.empty() && trouble_.empty(); }
  [[nodiscard]] std::size_t exchanges() const { return sent_.size() + unsent_.size(); }
  // How long a reply has been awaited in vain. Time in which this process was paused does not
  // count.
  [[nodiscard]] store::Tick silent_ticks() const { return silent_ticks_; }
  // Empty unless it has failed.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }
  // As in Peer. Empty until it is ready.
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  bool take_greeting(std::string_view line);
  void find_own_name();
  void choose_name(const std::vector<Peer>& peers);
  [[nodiscard]] store::Tick most_held_ticks() const;
  bool read();
  void take_replies();

  store::Store& store_;
  const Dialled dialled_;
  const std::string login_;
  std::set<std::string> possible_names_;
  std::string name_;
  std::string trouble_;

  std::deque<std::shared_ptr<Exchange>> unsent_;
  std::deque<std::shared_ptr<Exchange>> sent_;  // The last may have been written only in part.
  std::string out_;
  std::vector<char> in_ = std::vector<char>(64 * 1024);
  std::string_view unread_;  // Of that.
  std::size_t value_left_ = 0;
  store::Tick tick_ = 0;
  store::Tick silent_ticks_ = 0;
  bool is_held_ = false;  // By the first exchange, which can take no more for now.
  store::Tick held_ticks_ = 0;
};

}  // namespace cuckood::server::moving
