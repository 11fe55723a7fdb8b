#include "server/moving/census.hpp"

#include "server/os/log.hpp"

namespace cuckood::server::moving {
namespace {

// A command adds at most 1 to the sum of these.
constexpr std::array kCommandCounts{"get_hits",    "get_misses",    "touch_hits", "touch_misses",
                                    "delete_hits", "delete_misses", "incr_hits",  "incr_misses",
                                    "decr_hits",   "decr_misses",   "cmd_set",    "cmd_flush"};

constexpr std::string_view kAdvice =
    "it may read old values, and cuckood does not see its writes. Point it at cuckood, or go back";

}  // namespace

void Census::step(store::Tick tick) {
  // Listing many clients holds up one of memcached's threads for milliseconds.
  constexpr std::size_t kClientsPerSecond = 500;
  const std::size_t seconds = is_look_wanted_ ? 0 : 1 + names_.size() / kClientsPerSecond;
  const bool is_due = tick >= looked_at_ + seconds * store::kTicksPerSecond;
  if (!is_due || !source_.answers()) return;
  looked_at_ = tick;
  is_look_wanted_ = false;
  const std::uint64_t number = ++looks_;
  source_.send(ask_for_figures(store_, [this, number, ours = source_.tally()](auto& figures) {
    count_commands(figures, ours);
    commands_counted_in_ = number;
  }));
  if (!source_.can_be_asked()) return;
  source_.ask(list_peers(store_, [this, number](std::vector<Peer> peers) {
    if (auto others = source_.without_us(std::move(peers))) count_clients(std::move(*others));
    clients_counted_in_ = number;
  }));
}

std::uint64_t Census::look_soon() {
  is_look_wanted_ = true;
  return looks_ + 1;
}

bool Census::has_looked(std::uint64_t number) const {
  return std::min(clients_counted_in_, commands_counted_in_) >= number;
}

void Census::begin_phase(bool is_cut_over) {
  is_cut_over_ = is_cut_over;
  known_names_ = names_;
  progress_.other_commands = 0;
}

void Census::count_clients(std::vector<Peer> peers) {
  std::ranges::sort(peers, {}, &Peer::idle_seconds);
  const std::set<std::string> before = std::exchange(names_, {});
  lasting_.clear();
  decltype(Progress::Details::clients) named;
  std::vector<std::string_view> newcomers;
  for (const Peer& peer : peers) {
    names_.insert(peer.name);
    if (named.size() < Progress::kMostClientsNamed)
      named.emplace_back(peer.address(), peer.idle_seconds);
    if (!before.contains(peer.name)) continue;
    lasting_.emplace_back(peer.address());
    if (is_cut_over_ && known_names_.insert(peer.name).second) newcomers.push_back(peer.address());
  }
  std::erase_if(known_names_, [this](auto& name) { return !names_.contains(name); });
  progress_.other_clients = peers.size();
  progress_.with_details([&](Progress::Details& details) { details.clients = std::move(named); });
  if (newcomers.empty()) return;
  log(Level::kError, "memcached has a client after the cut-over, at {:?}{}: {}", newcomers.front(),
      newcomers.size() > 1 ? fmt::format(", and {} more", newcomers.size() - 1) : "", kAdvice);
}

void Census::count_commands(const Figures& figures, Source::Tally ours) {
  constexpr store::Tick kTicksBetweenWarnings = 10 * store::kTicksPerSecond;
  std::uint64_t all = 0;
  for (const char* name : kCommandCounts) all += figures.count(name);
  const Source::Tally others{ours.era, all - ours.commands};
  const auto before = std::exchange(others_, others);
  if (!before || before->era != source_.tally().era || !source_.has_wanted_mark()) return;
  const auto more = static_cast<std::int64_t>(others.commands - before->commands);
  if (more <= 0) return;
  progress_.other_commands += more;
  if (!is_cut_over_ || (warned_at_ != 0 && looked_at_ < warned_at_ + kTicksBetweenWarnings)) return;
  warned_at_ = looked_at_;
  log(Level::kError, "another client has sent memcached {} commands since the cut-over: {}",
      progress_.other_commands.load(), kAdvice);
}

}  // namespace cuckood::server::moving
