#include "server/session/session.hpp"

#include <algorithm>

#include "server/session/admin.hpp"
#include "server/session/screening.hpp"

namespace cuckood::server {
namespace {

// About a tenth of a millisecond, which is as long as a busy connection makes each other one wait.
constexpr std::size_t kCommandsPerTurn = 512;
constexpr std::size_t kCommandsPerStep = 32;
// Two pages of the smallest items. Moving them to a disk takes a millisecond or two.
constexpr std::uint64_t kEvictionWorkPerTurn = 2048;

// For a request that starts at that offset. Returns false if it should be parsed again when more of
// it has come.
bool take_data(Request& request, std::string_view input, std::size_t start) {
  const protocol::Command& command = request.command;
  const bool is_here = input.size() - request.end >= command.block_size();
  const bool is_store = command.verb == protocol::Verb::kStore;
  if (is_store && is_here && command.data_size < store::kPageBytes) {
    request.data = input.substr(request.end, command.block_size());
    request.end += request.data.size();
    return true;
  }
  request.data_is_to_come = true;
  return !is_store || is_here ||
         request.end - start + command.block_size() > Session::kMaxPartialRequestBytes;
}

}  // namespace

using protocol::Status;
using protocol::Verb;

[[gnu::noinline]] void Request::screen(const Rights& rights) {
  server::screen(command, key.tenant, rights);
  if (command.verb == Verb::kRefuse) command.has_data = data_is_to_come;
}

Session::Progress Session::run(std::string_view input, store::Now now) {
  client_.update_rights(service_.access);
  Output& output = workspace_.output;
  KeyCommands keys{service_, workspace_.counts, output, client_.socket(), now, fetcher_};
  workspace_.work_at_end_of_turn = store::Store::work_of_this_thread() + kEvictionWorkPerTurn;
  const moving::Gate::Pass pass{service_.move};
  Turn turn{input, keys, output, now, pass.stage};
  const auto consumed = [&] { return input.size() - turn.input.size(); };
  const bool has_given_up_keys = service_.handover.has_given_up_keys;
  while (!ending_) {
    if (has_given_up_keys && can_leave()) [[unlikely]]
      return {consumed(),
              pending_ || !turn.input.empty() ? State::kHasMoreToDo : State::kNeedsInput};
    if (pending_) {
      if (pending_->is_endless()) turn.input = {};
      if (const store::Wait until = pending_->wait(now))
        return {consumed(), State::kWaiting, *until};
    }
    if (turn.input.empty() && (!pending_ || pending_->needs_input())) {
      fetcher_.clear();
      return {consumed(), State::kNeedsInput};
    }
    if (is_turn_over() || turn.commands >= kCommandsPerTurn)
      return {consumed(), State::kHasMoreToDo};

    if (pending_) {
      if (!pending_->step(turn)) pending_.reset();
      if (turn.hangs_up) ending_ = State::kQuit;
      turn.commands += kCommandsPerStep;
    } else if (bytes_to_skip_ != 0) {
      const std::size_t skipped = std::min(bytes_to_skip_, turn.input.size());
      bytes_to_skip_ -= skipped;
      turn.input.remove_prefix(skipped);
    } else if (!(!has_begun_          ? run_first_bytes(turn)
                 : login_.is_needed() ? run_before_login(turn)
                                      : run_batch(turn))) {
      return {consumed(), State::kNeedsInput};
    }
  }
  return {consumed(), *ending_};
}

// At another address, the old server's rules for logging in still hold.
bool Session::can_leave() const {
  const bool have_items_left = service_.handover.phase == HandoverState::Phase::kRelaying;
  return !ending_ && (!pending_ || pending_->can_be_packed(have_items_left)) &&
         (!login_.is_needed() || service_.handover.is_in_place);
}

void Session::leave(Luggage& luggage) {
  luggage.bookmark = {parser_.save(), bytes_to_skip_, has_begun_};
  if (pending_) std::exchange(pending_, nullptr)->pack(luggage);
}

void Session::resume(const Bookmark& bookmark) {
  parser_.restore(bookmark.parser);
  bytes_to_skip_ = bookmark.bytes_to_skip;
  has_begun_ = bookmark.has_begun != 0;
  if (!client_.user().empty()) login_.take_as_done();
  if (bookmark.is_watching == 0) return;
  client_.update_rights(service_.access);
  const bool may_watch = service_.options.allows_watching && !login_.is_needed();
  if (auto watcher =
          may_watch ? service_.watchers.add(client_, bookmark.watch_kinds, wake_) : nullptr) {
    pending_ = list_events(std::move(watcher));
  } else {
    ending_ = State::kQuit;
  }
}

bool Session::run_first_bytes(Turn& turn) {
  constexpr std::string_view kGreeting = protocol::kSuccessorsGreeting;
  has_begun_ = !kGreeting.starts_with(turn.input.substr(0, kGreeting.size()));
  if (has_begun_ || turn.input.size() < kGreeting.size()) return has_begun_;
  const std::string_view answer =
      client_.is_at_old_address ? protocol::kOnlyRelays : service_.handover.answer_to_greeting;
  turn.output.extend_to(std::ranges::copy(answer, turn.output.end()).out);
  ending_ = client_.is_at_old_address ? State::kQuit : State::kGreeted;
  return true;
}

bool Session::run_before_login(Turn& turn) {
  pulled_bytes_ = 0;
  protocol::Command command;
  const std::size_t length = parser_.parse_before_login(turn.input, command);
  if (length == 0) return false;
  turn.input.remove_prefix(length);
  execute_keyless(command, turn);
  // One request a turn, so that a stranger who does not read leaves only one reply to hold.
  turn.commands = kCommandsPerTurn;
  return true;
}

// Flattened, as the compiler otherwise leaves the hash as a call for each key.
[[gnu::flatten]] std::span<Request> Session::parse_batch(std::string_view input,
                                                         protocol::Parser parser) {
  const Rights& rights = client_.rights();
  std::size_t size = 0;
  for (std::size_t at = 0; size < Workspace::kBatchSize && at < input.size();) {
    Request& request = workspace_.batch[size];
    protocol::Command& command = request.command = workspace_.blank;
    const std::size_t length =
        parser.parse(input.substr(at), command, workspace_.decoded_keys[size]);
    request.start = at;
    request.end = at + length;
    request.data_is_to_come = false;
    if (length == 0) break;
    if (command.has_key()) request.key = service_.store.key(command.key, *rights.tenants);
    if (command.has_data && !take_data(request, input, at)) break;
    if (!rights.is_admin) request.screen(rights);
    request.parser_after = parser;
    at = request.end;
    ++size;
    // What follows a login is judged by the new rights.
    if (request.data_is_to_come || command.verb == Verb::kLogin) break;
  }
  return {workspace_.batch.data(), size};
}

bool Session::run_batch(Turn& turn) {
  const bool is_in_transit = turn.move.is_under_way() || service_.store.inflow().is_filling();
  const std::span<Request> batch =
      is_in_transit ? parse_batch_in_transit(turn) : parse_batch(turn.input, parser_);
  if (batch.empty()) return pending_ != nullptr;
  store::Prefetcher prefetcher{service_.store};
  for (Request& request : batch) {
    if (request.command.has_key())
      prefetcher.add(request.key, request.command.verb == Verb::kStore);
  }
  prefetcher.start();

  std::size_t done = 0;
  bool needs_fetch = false;
  for (Request& request : batch) {
    prefetcher.advance();
    execute(request, turn);
    needs_fetch = turn.keys.take_needs_fetch();
    if (needs_fetch || ++done == batch.size()) break;
    if (pending_ && pending_->is_covered_by(batch[done].command)) {
      pending_.reset();
    } else if (pending_ || ending_ || login_.is_needed() || is_turn_over()) {
      break;
    }
  }
  if (done != 0) {
    fetcher_.note_command_done();
    if (batch[done - 1].command.has_key()) last_tenant_ = batch[done - 1].key.tenant;
    turn.input.remove_prefix(batch[done - 1].end);
    // A value that is read on its own is not counted off, so what follows it is pulled again.
    pulled_bytes_ = pending_ || bytes_to_skip_ != 0
                        ? 0
                        : pulled_bytes_ - std::min(pulled_bytes_, batch[done - 1].end);
    parser_ = batch[done - 1].parser_after;
    turn.commands += done;
    workspace_.commands_run += done;
  }
  if (needs_fetch) fetch_for(batch.subspan(done), turn.now);
  return true;
}

// The fetches of a batch go out together.
void Session::fetch_for(std::span<const Request> requests, store::Now now) {
  std::array<store::Wanted, Workspace::kBatchSize> keys;
  std::size_t count = 0;
  for (const Request& request : requests) {
    if (request.command.has_key() && Fetcher::needs_old_item(request.command))
      keys[count++] = Fetcher::wanted_by(request.command, request.key);
  }
  pending_ = fetcher_.fetch({keys.data(), count}, now);
}

void Session::execute(Request& request, Turn& turn) {
  const protocol::Command& command = request.command;
  // clang-format off
  switch (command.verb) {
    case Verb::kGet: pending_ = turn.keys.get(command, request.key); break;
    case Verb::kStore: execute_store(request, turn); break;
    case Verb::kDelete: turn.keys.erase(command, request.key); break;
    case Verb::kArithmetic: turn.keys.arithmetic(command, request.key); break;
    case Verb::kInspect: turn.keys.inspect(command, request.key); break;
    default: execute_keyless(command, turn);
  }
  // clang-format on
}

void Session::execute_keyless(const protocol::Command& command, Turn& turn) {
  if (command.has_data) bytes_to_skip_ = command.block_size();
  if (command.verb == Verb::kLogin || command.verb == Verb::kListMechanisms) {
    pending_ = login_.run(command, service_, client_, workspace_.counts, turn);
    if (turn.hangs_up) ending_ = State::kQuit;
    return;
  }
  AdminCommands admin{service_, client_, wake_, workspace_.counts, turn.output, turn.now};
  auto [rest, closes] = admin.run(command);
  pending_ = std::move(rest);
  if (closes) ending_ = command.closes ? State::kBroken : State::kQuit;
}

void Session::execute_store(Request& request, Turn& turn) {
  const protocol::Command& command = request.command;
  KeyCommands& keys = turn.keys;
  if (const Status why = keys.check_size(command, request.data_is_to_come); why != Status::kOk) {
    if (request.data_is_to_come) bytes_to_skip_ = command.block_size();
    return keys.refuse_value(command, request.key, why);
  }
  if (request.data_is_to_come || command.joins()) {
    const auto pages = keys.pages_to_store(command, request.key);
    if (!pages) return;
    // Joining even one byte to a large value must wait for room, as a large value does.
    if (request.data_is_to_come || *pages > TransferBudget::kUnreservedPages) {
      if (!request.data_is_to_come) request.end -= request.data.size();
      pending_ = std::make_unique<IncomingValue>(
          service_, command, turn.input.substr(request.start, request.end - request.start), *pages,
          wake_, turn.move);
      return;
    }
  }
  if (!command.is_terminator(request.data.substr(command.data_size)))
    return turn.output.reply(command, {Status::kBadDataChunk});
  keys.store(command, request.key, request.data.substr(0, command.data_size));
}

}  // namespace cuckood::server
