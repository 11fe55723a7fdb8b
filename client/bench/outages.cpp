#include "client/bench/outages.hpp"

#include <algorithm>

namespace cuckood::bench {

void add_outage(std::vector<Outage>& outages, Outage added) {
  constexpr std::size_t kMostOutages = 1000;
  std::erase_if(outages, [&](const Outage& other) {
    if (other.node != added.node || other.end < added.start || added.end < other.start)
      return false;
    added = {added.node, std::min(added.start, other.start), std::max(added.end, other.end),
             added.has_ended && other.has_ended};
    return true;
  });
  if (outages.size() < kMostOutages)
    outages.insert(std::ranges::upper_bound(outages, added.start, {}, &Outage::start), added);
}

void NodeHealth::note_loss(std::size_t node, Nanos since) {
  State& state = nodes_[node];
  state.since = state.lost++ == 0 ? since : std::min(state.since, since);
  ++lost_;
}

void NodeHealth::note_return(std::size_t node, Nanos now) {
  if (is_down(node)) add_outage(ended_, {node, nodes_[node].since, now});
  --nodes_[node].lost;
  --lost_;
}

Nanos NodeHealth::last_loss() const { return std::ranges::max(nodes_, {}, &State::since).since; }

std::vector<Outage> NodeHealth::outages(Nanos now) const {
  std::vector<Outage> all = ended_;
  for (std::size_t node = 0; node < nodes_.size(); ++node) {
    if (is_down(node)) add_outage(all, {node, nodes_[node].since, now, false});
  }
  return all;
}

}  // namespace cuckood::bench
