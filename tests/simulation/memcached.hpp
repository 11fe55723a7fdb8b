#pragma once

#include <list>
#include <set>

#include "protocol/parser.hpp"
#include "tests/simulation/network.hpp"

namespace cuckood::simulation {

// As much of memcached as a move uses, on a plain map. It never forgets, unless it is killed.
class Memcached {
 public:
  explicit Memcached(World& world) : world_{world} {}

  // The other side has end 0. Returns the address that it is known by here.
  std::string accept(std::shared_ptr<Pipe> pipe);
  // Runs some commands of one connection. Returns whether there was anything to do.
  bool serve();
  // For a client on the same machine, whose requests are whole.
  [[nodiscard]] std::string converse(std::string requests);
  void kill();

  [[nodiscard]] bool has_mark() const;
  // If so, no server can tell whether the mark's writer had more to say.
  [[nodiscard]] bool has_mark_of_broken_link() const;

  bool is_stalled = false;
  std::size_t local_clients = 0;

 private:
  struct Item {
    std::string value;
    std::uint32_t flags;
    std::uint64_t cas;
  };
  struct Peer {
    std::shared_ptr<Pipe> pipe;
    std::size_t number;
    std::string input;
    protocol::Parser parser{protocol::Wire::kText};
  };

  // Returns false if the input holds no whole command.
  bool run_one(Peer& peer, std::string& input, std::string& replies);
  [[nodiscard]] protocol::Result run_on_key(const protocol::Command& command,
                                            std::string_view data);
  [[nodiscard]] std::string list(const protocol::Command& command, const Peer& asker) const;

  World& world_;
  std::map<std::string, Item, std::less<>> items_;
  std::list<Peer> peers_;
  std::set<std::string> broken_links_;
  std::size_t connections_ = 0;
  std::uint64_t last_cas_ = 0;
  std::uint64_t commands_ = 0;
};

}  // namespace cuckood::simulation
