#include "tests/simulation/memcached.hpp"

#include "protocol/listing.hpp"
#include "protocol/reply.hpp"
#include "server/moving/source.hpp"

namespace cuckood::simulation {

using protocol::Command;
using protocol::Status;
using protocol::Verb;

std::string Memcached::accept(std::shared_ptr<Pipe> pipe) {
  peers_.push_back({std::move(pipe), ++connections_});
  return fmt::format("tcp:{}", connections_);
}

void Memcached::kill() {
  for (Peer& peer : peers_) peer.pipe->is_reset = true, peer.pipe->wake_both();
  peers_.clear();
  items_.clear();
  commands_ = 0;
}

bool Memcached::has_mark() const { return items_.contains(server::moving::Source::kMarkKey); }

bool Memcached::has_mark_of_broken_link() const {
  const auto mark = items_.find(server::moving::Source::kMarkKey);
  if (mark == items_.end()) return false;
  return broken_links_.contains(mark->second.value) ||
         std::ranges::any_of(peers_, [&](const Peer& peer) {
           return (peer.pipe->is_reset || peer.pipe->was_cut_short) &&
                  mark->second.value == fmt::format("{0} tcp:{0}", peer.number);
         });
}

bool Memcached::serve() {
  if (is_stalled || peers_.empty()) return false;
  for (std::size_t turns = 1 + world_.below(peers_.size()); turns != 0; --turns)
    peers_.splice(peers_.end(), peers_, peers_.begin());
  for (auto peer = peers_.begin(); peer != peers_.end(); ++peer) {
    Pipe& pipe = *peer->pipe;
    std::string& replies = pipe.ways[1].in_flight;
    const bool is_gone = pipe.is_reset || pipe.ways[0].has_end_arrived;
    const bool has_read = !pipe.ways[0].arrived.empty() && replies.empty();
    if (has_read || is_gone) peer->input += std::exchange(pipe.ways[0].arrived, {});
    std::size_t commands = 0;
    for (const std::size_t most = world_.some(200);
         commands < most &&
         (is_gone || replies.size() + pipe.ways[1].arrived.size() < pipe.capacity) &&
         run_one(*peer, peer->input, replies);)
      ++commands;
    if (commands != 0 || has_read) return pipe.wake_both(), true;
    if (!is_gone) continue;
    if (pipe.is_reset || pipe.was_cut_short)
      broken_links_.insert(fmt::format("{0} tcp:{0}", peer->number));
    peers_.erase(peer);
    return true;
  }
  return false;
}

std::string Memcached::converse(std::string requests) {
  Peer peer{.parser = protocol::Parser{}};
  std::string replies;
  while (run_one(peer, requests, replies)) {
  }
  return replies;
}

bool Memcached::run_one(Peer& peer, std::string& input, std::string& replies) {
  Command command;
  protocol::KeyBuffer key;
  protocol::Parser parser = peer.parser;
  const std::size_t head = parser.parse(input, command, key);
  const std::size_t size = head + (command.has_data ? command.block_size() : 0);
  if (head == 0 || size > input.size()) return false;
  peer.parser = parser;
  require(command.verb != Verb::kRefuse, "memcached was sent {:?}", input.substr(0, head));

  if (command.verb == Verb::kStats || command.verb == Verb::kDump) {
    replies += list(command, peer);
  } else {
    if (command.verb == Verb::kFlush) items_.clear();
    commands_ += command.has_key() || command.verb == Verb::kFlush ? 1 : 0;
    const protocol::Result result =
        command.has_key()
            ? run_on_key(command, {input.data() + head, size == head ? 0 : command.data_size})
            : protocol::Result{};
    std::array<char, protocol::kMaxReplyFrameBytes> frame;
    replies.append(frame.data(), protocol::write_head(frame.data(), command, result));
    if (result.has_value) replies += items_.find(command.key)->second.value;
    replies.append(frame.data(), protocol::write_foot(frame.data(), command, result));
  }
  input.erase(0, size);
  return true;
}

protocol::Result Memcached::run_on_key(const Command& command, std::string_view data) {
  auto found = items_.find(command.key);
  if (found == items_.end() && (command.verb != Verb::kStore || command.cas))
    return {Status::kNotFound};
  if (command.cas && command.cas != found->second.cas) return {Status::kExists};
  if (command.verb == Verb::kDelete) return items_.erase(found), protocol::Result{};
  if (command.verb == Verb::kStore)
    found = items_
                .insert_or_assign(std::string{command.key},
                                  Item{std::string{data}, command.flags, ++last_cas_})
                .first;
  const auto& [value, flags, cas] = found->second;
  return {.has_value = command.wants_value, .flags = flags, .cas = cas, .size = value.size()};
}

std::string Memcached::list(const Command& command, const Peer& asker) const {
  std::string text;
  const auto add_client = [&](std::size_t number, bool is_running) {
    text += fmt::format(
        "STAT {0}:addr tcp:{0}\r\nSTAT {0}:state {1}\r\nSTAT {0}:secs_since_last_cmd 0\r\n", number,
        is_running ? "conn_parse_cmd" : "conn_waiting");
  };
  if (command.verb == Verb::kDump) {
    if (world_.one_in(10)) return "BUSY currently processing crawler request\r\n";
    for (const auto& [key, item] : items_)
      text += fmt::format("key={} size={}\n", protocol::escaped_key(key), item.value.size());
  } else if (command.key == "conns") {
    for (const Peer& peer : peers_) add_client(peer.number, &peer == &asker || world_.one_in(4));
    for (std::size_t number = 0; number < local_clients; ++number)
      add_client(1'000'000 + number, world_.one_in(4));
  } else if (command.key.empty()) {
    text = fmt::format("STAT get_hits {}\r\nSTAT curr_items {}\r\n", commands_, items_.size());
  }
  return text + "END\r\n";
}

}  // namespace cuckood::simulation
