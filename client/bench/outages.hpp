#pragma once

#include "client/bench/settings.hpp"

namespace cuckood::bench {

// A time in which a node had no working connection.
struct Outage {
  std::size_t node = 0;
  Nanos start{0};
  Nanos end{0};
  bool has_ended = true;  // Otherwise `end` is that of the run.
};

// Keeps the list in order of start, joins it with those of its node that it overlaps, and drops it
// if there are a thousand already.
void add_outage(std::vector<Outage>& outages, Outage added);

// Which of one thread's connections are down, and the outages that follow from that.
class NodeHealth {
 public:
  NodeHealth(std::size_t nodes, std::size_t connections_each)
      : connections_each_{connections_each}, nodes_(nodes) {}

  // `since` is when it last seemed well.
  void note_loss(std::size_t node, Nanos since);
  void note_return(std::size_t node, Nanos now);

  [[nodiscard]] bool is_down(std::size_t node) const {
    return nodes_[node].lost == connections_each_;
  }
  [[nodiscard]] bool are_all_down() const { return lost_ == nodes_.size() * connections_each_; }
  [[nodiscard]] Nanos last_loss() const;
  [[nodiscard]] std::vector<Outage> outages(Nanos now) const;

 private:
  struct State {
    std::size_t lost = 0;
    Nanos since{0};
  };

  const std::size_t connections_each_;
  std::vector<State> nodes_;
  std::size_t lost_ = 0;
  std::vector<Outage> ended_;
};

}  // namespace cuckood::bench
