#include "server/session/session.hpp"

#include "server/session/admin.hpp"

namespace cuckood::server {
namespace {

using protocol::Status;
using protocol::Verb;

// About a tenth of a millisecond, which is as long as a busy connection makes each other one wait.
constexpr std::size_t kCommandsPerTurn = 512;
constexpr std::size_t kCommandsPerListingStep = 32;
// Two pages of the smallest items. Moving them to a disk takes a millisecond or two.
constexpr std::uint64_t kEvictionWorkPerTurn = 2048;

}  // namespace

Session::Progress Session::run(std::string_view input, store::Now now) {
  Output& output = workspace_.output;
  KeyCommands key_commands{service_, workspace_.counts, output, client_.socket(), now, recall_};
  workspace_.work_at_end_of_turn = store::Store::work_of_this_thread() + kEvictionWorkPerTurn;
  std::size_t at = 0;
  for (std::size_t commands = 0; !ending_;) {
    if (login_.is_refusal_due(now)) login_.send_refusal(output);
    if (is_watching()) at = input.size();
    if (must_wait(now)) return {at, State::kWaiting};
    // A binary value may be empty, and so have come already.
    const bool can_go_on = listing_ || (incoming_ && incoming_->is_done());
    if (at == input.size() && !can_go_on) {
      recall_.reset();
      return {at, State::kNeedsInput};
    }
    if (is_turn_over() || commands >= kCommandsPerTurn) return {at, State::kHasMoreToDo};

    if (listing_) {
      if (!listing_->step(output, now)) listing_.reset();
      commands += kCommandsPerListingStep;
    } else if (bytes_to_skip_ != 0) {
      const std::size_t skipped = std::min(bytes_to_skip_, input.size() - at);
      bytes_to_skip_ -= skipped;
      at += skipped;
    } else if (incoming_ && incoming_->prepare(input.size() - at, now)) {
      commands += kCommandsPerTurn / 4;
    } else if (incoming_) {
      at += incoming_->feed(input.substr(at), key_commands, output);
      if (key_commands.take_needs_disk()) {
        recall(std::array{incoming_->wanted_from_disk()}, now);
      } else if (incoming_->is_done()) {
        incoming_.reset();
        fruitless_recalls_ = 0;
      }
    } else if (login_.is_needed()) {
      protocol::Command command;
      const std::size_t length = parser_.parse_before_login(input.substr(at), command);
      if (length == 0) return {at, State::kNeedsInput};
      at += length;
      execute_keyless(command, now);
      // One request a turn, so that a stranger who does not read leaves only one reply to hold.
      commands = kCommandsPerTurn;
    } else {
      const std::span<Request> batch = parse_batch(input, at, key_commands);
      if (batch.empty()) return {at, State::kNeedsInput};
      const std::size_t done = run_batch(batch, key_commands);
      if (done == 0) continue;
      at = batch[done - 1].end;
      parser_ = batch[done - 1].parser_after;
      commands += done;
      workspace_.commands_run += done;
    }
  }
  return {at, *ending_};
}

std::span<Request> Session::parse_batch(std::string_view input, std::size_t at,
                                        KeyCommands& key_commands) {
  protocol::Parser parser = parser_;
  std::size_t size = 0;
  while (size < Workspace::kBatchSize && at < input.size()) {
    Request& request = workspace_.batch[size];
    protocol::Command& command = request.command = workspace_.blank;
    const std::size_t length =
        parser.parse(input.substr(at), command, workspace_.decoded_keys[size]);
    request.end = at + length;
    request.data_is_to_come = false;
    if (length == 0) break;
    if (command.has_key()) request.key = service_.store.key(command.key);
    if (command.has_data && !take_data(request, input, at, key_commands)) break;
    request.parser_after = parser;
    at = request.end;
    ++size;
    if (request.data_is_to_come) break;
  }
  return {workspace_.batch.data(), size};
}

// Returns false if the request should be parsed again when more of it has come.
bool Session::take_data(Request& request, std::string_view input, std::size_t start,
                        KeyCommands& key_commands) {
  protocol::Command& command = request.command;
  const std::size_t block_size = command.data_size + command.terminator_size();
  const bool is_here = input.size() - request.end >= block_size;
  const bool is_store = command.verb == Verb::kStore;
  // Joining even one byte to a large value must wait for room, as a large value does.
  if (is_store && is_here && command.data_size < store::kPageBytes &&
      (!command.joins() ||
       key_commands.pages_to_store(command, request.key) <= TransferBudget::kUnreservedPages)) {
    request.data = input.substr(request.end, block_size);
    request.end += block_size;
    return true;
  }
  request.data_is_to_come = true;
  return !is_store || is_here || request.end - start + block_size > kMaxPartialRequestBytes;
}

std::size_t Session::run_batch(std::span<Request> batch, KeyCommands& key_commands) {
  store::Prefetcher prefetcher{service_.store};
  for (Request& request : batch) {
    if (request.command.has_key())
      prefetcher.add(request.key, request.command.verb == Verb::kStore);
  }
  prefetcher.start();
  std::size_t done = 0;
  for (const Request& request : batch) {
    prefetcher.advance();
    const bool may_go_on = execute(request, key_commands);
    if (key_commands.take_needs_disk()) [[unlikely]] {
      if (done != 0) fruitless_recalls_ = 0;
      recall_for(batch.subspan(done), key_commands.now());
      return done;
    }
    ++done;
    // Deletions end in order, so the next one's wait serves both, and one pass may do both.
    if (!may_go_on && done < batch.size() && batch[done].command.verb == Verb::kDeletePrefix &&
        listing_ && listing_->is_a_quiet_deletion_under_way()) {
      listing_.reset();
    } else if (!may_go_on || is_turn_over()) {
      break;
    }
  }
  fruitless_recalls_ = 0;
  return done;
}

// The reads of a batch go out together.
void Session::recall_for(std::span<const Request> requests, store::Now now) {
  std::array<store::Recall::Wanted, Workspace::kBatchSize> keys;
  std::size_t count = 0;
  for (const Request& request : requests) {
    if (request.command.has_key() && KeyCommands::needs_old_item(request.command))
      keys[count++] = KeyCommands::wanted_from_disk(request.command, request.key);
  }
  recall({keys.data(), count}, now);
}

void Session::recall(std::span<const store::Recall::Wanted> keys, store::Now now) {
  // In a RAM that is far too small, an item may be evicted each time before its command has run.
  constexpr unsigned kMostRecalls = 100;
  store::Recall::Wanted again = keys.front();
  again.counts_as_read = false;  // That has been counted.
  if (fruitless_recalls_++ != 0) keys = {&again, 1};
  recall_ = std::make_unique<store::Recall>(service_.store, keys, wake_, now);
  if (fruitless_recalls_ > kMostRecalls) recall_->give_up();
}

bool Session::must_wait(store::Now now) {
  return login_.owes_refusal() || (incoming_ && incoming_->must_wait()) ||
         (recall_ && !recall_->is_over(now)) || (listing_ && listing_->must_wait(wake_, now));
}

bool Session::execute(const Request& request, KeyCommands& key_commands) {
  const protocol::Command& command = request.command;
  // clang-format off
  switch (command.verb) {
    case Verb::kGet: listing_ = key_commands.get(command, request.key); return !listing_;
    case Verb::kStore: execute_store(request, key_commands); return true;
    case Verb::kDelete: key_commands.erase(command, request.key); return true;
    case Verb::kArithmetic: key_commands.arithmetic(command, request.key); return true;
    case Verb::kInspect: key_commands.inspect(command, request.key); return true;
    default: return execute_keyless(command, key_commands.now());
  }
  // clang-format on
}

bool Session::execute_keyless(const protocol::Command& command, store::Now now) {
  if (command.has_data) bytes_to_skip_ = command.data_size + command.terminator_size();
  if (command.verb == Verb::kLogin || command.verb == Verb::kListMechanisms) {
    login_.run(command, service_, workspace_.counts, workspace_.output, now);
    if (command.verb == Verb::kLogin && service_.options.needs_login())
      client_.set_user(login_.is_needed() ? "" : command.key);
    return !login_.is_needed();
  }
  auto outcome =
      AdminCommands{service_, client_, wake_, workspace_.counts, workspace_.output, now}.run(
          command);
  listing_ = std::move(outcome.rest_of_reply);
  if (outcome.closes) ending_ = command.closes ? State::kBroken : State::kQuit;
  return !listing_ && !ending_;
}

void Session::execute_store(const Request& request, KeyCommands& key_commands) {
  const protocol::Command& command = request.command;
  const bool fits = key_commands.fits(command.key.size(), command.data_size, command.flags);
  if (!fits || (request.data_is_to_come && !key_commands.has_room_for(command.data_size))) {
    if (request.data_is_to_come) bytes_to_skip_ = command.data_size + command.terminator_size();
    key_commands.refuse_value(command, request.key,
                              fits ? Status::kOutOfMemory : Status::kTooLarge);
  } else if (request.data_is_to_come) {
    // The room that a join needs depends on the item.
    if (command.joins() && !key_commands.is_in_reach(command, request.key)) return;
    const std::size_t pages = key_commands.pages_to_store(command, request.key);
    incoming_ = std::make_unique<IncomingValue>(service_, command, pages, wake_);
  } else if (command.is_terminator(request.data.substr(command.data_size))) {
    key_commands.store(command, request.key, request.data.substr(0, command.data_size));
  } else {
    workspace_.output.reply(command, {Status::kBadDataChunk});
  }
}

}  // namespace cuckood::server
