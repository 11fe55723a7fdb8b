#pragma once

#include "server/handover/giver.hpp"
#include "server/handover/taker.hpp"
#include "server/handover/tunnel.hpp"
#include "tests/simulation/model.hpp"
#include "tests/simulation/network.hpp"
#include "tests/simulation/process.hpp"

namespace cuckood::simulation {

// Two servers that have met, the network between them, and all that may go wrong with the three.
class Handover {
 public:
  // `note_exit` is called with each server that ends.
  Handover(World& world, Model& model, std::unique_ptr<Process> old,
           std::unique_ptr<Process> successor, std::function<void(Process&)> note_exit);

  // Those that are alive.
  [[nodiscard]] std::vector<Process*> processes() const;
  // One that takes new clients, or null.
  [[nodiscard]] Process* pick_address();

  // Each returns whether there was anything to do.
  bool step_one();
  bool step_all();
  // Kills or pauses a server, or cuts a link. This and conclude() must not be called from inside
  // a server.
  void make_trouble();
  void end_trouble();
  // Lets the servers act on what they have decided. Returns true once the handover is over.
  [[nodiscard]] bool conclude();
  // Null if neither has survived.
  [[nodiscard]] std::unique_ptr<Process> take_survivor();

  void audit();
  // Whether it is right for a request to wait until some time has passed.
  [[nodiscard]] bool awaits_time() const { return has_had_trouble_ || is_draining_; }

 private:
  enum Role : std::uint8_t { kOld, kNew };
  enum Purpose : std::uint8_t { kLifeline, kItems, kFirstTunnel };

  struct TunnelEnd final : server::Tunnel::Host {
    TunnelEnd(Handover& of, Role role, Pipe& pipe);
    void watch(int /*socket*/, server::Tunnel::Id id) override { ids.push_back(id); }
    Pair make_pair(const std::string& address) override;
    void adopt(server::Traveller traveller) override;

    Handover& handover;
    std::vector<server::Tunnel::Id> ids;
    std::shared_ptr<Link> pair;  // For the client that is adopted next.
    server::Tunnel tunnel;
  };
  struct Side {
    std::unique_ptr<Process> process;
    std::optional<PipeLifeline> lifeline;
    std::deque<TunnelEnd> tunnels;
    std::optional<server::Giver> giver;
    std::optional<server::Taker> taker;
    store::Tick stepped_at = 0;
  };
  struct Departed {
    std::shared_ptr<Link> link;
    std::shared_ptr<const int> hold;  // Until it has arrived, or never can.
  };

  [[nodiscard]] server::Channel open(Role role, Pipe& pipe);
  void see_off(server::Traveller traveller, std::shared_ptr<Link> link);
  bool step(std::size_t who);
  bool step_items(Role role);
  void conclude_old();
  void conclude_new();
  void close_links(Role role);
  void end(Role role);

  World& world_;
  Model& model_;
  const std::function<void(Process&)> note_exit_;
  const bool is_in_place_;
  std::deque<Pipe> pipes_{kFirstTunnel + 1 + world_.below(2)};
  std::map<std::string, Departed> departed_;  // By address.
  std::array<Side, 2> sides_;
  bool has_had_trouble_ = false;
  bool is_draining_ = false;
};

}  // namespace cuckood::simulation
