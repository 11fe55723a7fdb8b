// How a session chooses the commands to run while another server still has some of the items: in a
// handover, or in a move from memcached. All that has come is dealt with at once, so that a
// multi-get or a pipeline waits for one round trip.

#include "server/session/move_errands.hpp"
#include "server/session/relaying.hpp"
#include "server/session/session.hpp"

namespace cuckood::server {
namespace {

constexpr std::size_t kMostBytesAhead = 64 * 1024;

class AwaitedPull final : public Pending {
 public:
  explicit AwaitedPull(std::unique_ptr<store::handover::Inflow::Pull> pull)
      : pull_{std::move(pull)} {}
  store::Wait wait(store::Now /*now*/) override {
    return pull_->is_done() ? std::nullopt : store::kUntilWoken;
  }
  bool step(Turn& /*turn*/) override { return false; }
  [[nodiscard]] bool can_be_packed(bool /*has_memory_to_spare*/) const override { return true; }

 private:
  const std::unique_ptr<store::handover::Inflow::Pull> pull_;
};

// If so, its reply depends on nothing, and it need not end a relayed pipeline.
bool is_only_a_reply(const protocol::Command& command) {
  using enum protocol::Verb;
  const protocol::Verb verb = command.verb;
  return (verb == kNoop || verb == kEndOfKeys || verb == kVersion || verb == kRefuse ||
          verb == kIgnore) &&
         !command.closes && !command.has_data && command.error != protocol::Status::kDenied;
}

}  // namespace

std::span<Request> Session::parse_allowed_batch(std::string_view input, protocol::Parser parser,
                                                moving::Stage move) {
  const std::span<Request> batch = parse_batch(input, parser);
  for (Request& request : move.is_under_way() ? batch : batch.first(0)) {
    const protocol::Status why = move_forbids(request.command, service_, move.phase);
    if (why == protocol::Status::kOk) continue;
    request.command.refuse(why);
    request.command.has_data = request.data_is_to_come;
  }
  return batch;
}

std::span<Request> Session::parse_batch_in_transit(Turn& turn) {
  if (turn.move.is_changing) return pending_ = await_gate(service_, wake_), std::span<Request>{};
  if (std::exchange(pulled_in_stage_, turn.move.number) != turn.move.number) pulled_bytes_ = 0;
  // A key that was refused, and so not pulled, may now be allowed.
  const std::uint64_t rights = client_.rights_version();
  if (std::exchange(pulled_with_rights_, rights) != rights) pulled_bytes_ = 0;
  if (turn.move.phase == moving::Phase::kFollowing && relay_commands(turn)) return {};

  const std::span<Request> batch = parse_allowed_batch(turn.input, parser_, turn.move);
  if (batch.empty()) return batch;
  if (turn.move.phase == moving::Phase::kFollowing) return batch.first(1);
  if (batch.front().end <= pulled_bytes_)
    return {batch.begin(), std::ranges::upper_bound(batch, pulled_bytes_, {}, &Request::end)};
  pull_keys(turn);
  return pending_ ? std::span<Request>{} : parse_batch_in_transit(turn);
}

void Session::pull_keys(const Turn& turn) {
  std::vector<std::string> keys;
  std::optional<Clearance> clearance;
  if (turn.move.is_under_way()) clearance.emplace(service_, turn.now);
  protocol::Parser parser = parser_;
  for (pulled_bytes_ = 0; pulled_bytes_ < kMostBytesAhead;) {
    const std::span<const Request> batch =
        parse_allowed_batch(turn.input.substr(pulled_bytes_), parser, turn.move);
    if (batch.empty()) break;
    for (const Request& request : batch) {
      if (clearance) clearance->add(request.command);
      if (!clearance && request.command.has_key()) keys.emplace_back(request.command.key);
    }
    pulled_bytes_ += batch.back().end;
    parser = batch.back().parser_after;
    if (batch.back().data_is_to_come || batch.back().command.verb == protocol::Verb::kLogin) break;
  }
  if (clearance) {
    pending_ = clearance->send(wake_);
  } else if (auto pull = service_.store.inflow().pull(keys, wake_, turn.now)) {
    pending_ = std::make_unique<AwaitedPull>(std::move(pull));
  }
}

bool Session::relay_commands(Turn& turn) {
  auto relaying = std::make_unique<Relaying>(service_, wake_);
  for (bool goes_on = true; goes_on && !relaying->is_full();) {
    const std::span<const Request> batch = parse_allowed_batch(turn.input, parser_, turn.move);
    const auto end = std::ranges::find_if_not(
        batch, [&](const Request& each) { return add_to(*relaying, each, turn.keys); });
    if (end == batch.begin()) break;
    turn.input.remove_prefix(std::prev(end)->end);
    parser_ = std::prev(end)->parser_after;
    workspace_.commands_run += end - batch.begin();
    goes_on = end == batch.end() && bytes_to_skip_ == 0;
  }
  if (relaying->empty()) return false;
  relaying->send();
  pending_ = std::move(relaying);
  return true;
}

bool Session::add_to(Relaying& relaying, const Request& request, const KeyCommands& keys) {
  using protocol::Status;
  const protocol::Command& command = request.command;
  const std::string_view value = request.data.substr(0, command.data_size);
  if (is_only_a_reply(command)) {
    relaying.add_answered(command, command.error);
  } else if (command.verb != protocol::Verb::kStore) {
    if (!command.has_key() && command.verb != protocol::Verb::kFlush) return false;
    relaying.add(command);
  } else if (const Status why = keys.check_size(command, request.data_is_to_come);
             why != Status::kOk) {
    relaying.add_refused_value(command, why);
    if (request.data_is_to_come) bytes_to_skip_ = command.block_size();
  } else if (request.data_is_to_come) {
    return false;
  } else if (!command.is_terminator(request.data.substr(value.size()))) {
    relaying.add_answered(command, Status::kBadDataChunk);
  } else {
    relaying.add(command);
    relaying.add_data(value);
    relaying.add_data("\r\n");
  }
  return true;
}

}  // namespace cuckood::server
