#include "server/session/incoming_value.hpp"

#include "server/session/move_errands.hpp"
#include "server/session/relaying.hpp"

namespace cuckood::server {

IncomingValue::IncomingValue(Service& service, const protocol::Command& command,
                             std::string_view head, std::size_t pages, const Waker& wake,
                             moving::Stage move)
    : service_{service},
      wake_{wake},
      pulled_in_stage_{move.number},
      head_{head},
      key_{command.key},
      words_{command.words},
      command_{command},
      bytes_left_{command.block_size()},
      value_{service.store} {
  command_.key = key_;
  command_.words = words_;
  if (pages > TransferBudget::kUnreservedPages || service.transfers.pauses_uploads(key().tenant)) {
    reservation_.emplace(service.transfers, key().tenant, pages, wake);
  }
}

void IncomingValue::pack(Luggage& luggage) {
  if (is_refused_) {
    luggage.bookmark.bytes_to_skip = bytes_left_;
    return;
  }
  luggage.read_again(head_);
  give_value_up(luggage.read_again);
  luggage.read_again(terminator_);
}

void IncomingValue::give_value_up(const std::function<void(std::string_view)>& take) {
  if (whole_) whole_->chain.for_each_piece([&](auto page) { return take(page), true; });
  whole_.reset();
  while (!value_.empty()) {
    std::string_view first;
    value_.for_each_piece([&](std::string_view piece) { return first = piece, false; });
    take(first);
    value_.consume(first.size());
  }
}

bool IncomingValue::go_through_memcached(const Turn& turn) {
  if (turn.move.is_changing) {
    awaited_ = await_gate(service_, wake_);
  } else if (turn.move.phase == moving::Phase::kFollowing) {
    auto relaying = std::make_unique<Relaying>(service_, wake_);
    if (move_forbids(command_, service_, turn.move.phase) == protocol::Status::kOk) {
      relaying->add(command_);
      give_value_up(std::bind_front(&Relaying::add_data, relaying.get()));
      relaying->add_data("\r\n");
    } else {
      relaying->add_answered(command_, protocol::Status::kNotForMemcached);
    }
    relaying->send();
    awaited_ = std::move(relaying);
    is_relayed_ = true;
  } else if (std::exchange(pulled_in_stage_, turn.move.number) != turn.move.number) {
    Clearance clearance{service_, turn.now};
    clearance.add(command_);
    awaited_ = clearance.send(wake_);
  }
  return awaited_ != nullptr;
}

void IncomingValue::note_bytes_ready(std::size_t bytes) {
  // A little less than a new socket holds.
  constexpr std::size_t kFastStartBytes = 48 * 1024;
  // In time, even a trickle fills a socket, so only what came lately counts.
  const std::size_t before =
      std::exchange(ready_before_[1], std::exchange(ready_before_[0], bytes));
  if (reservation_ && (bytes >= bytes_left_ || bytes >= before + kFastStartBytes))
    reservation_->hurry();
}

store::Wait IncomingValue::wait(store::Now now) {
  if (waits_for_room()) return store::kUntilWoken;
  return awaited_ ? awaited_->wait(now) : std::nullopt;
}

bool IncomingValue::prepare_to_join(const Turn& turn) {
  if (!command_.joins() || is_refused_ || turn.input.size() < bytes_left_) return false;
  if (!joined_to_)
    joined_to_ = std::make_unique<store::ValueUnpacker>(service_.store, key(), turn.now);
  return joined_to_->step(turn.now);
}

void IncomingValue::take_input(Turn& turn) {
  const std::string_view input = turn.input.substr(0, bytes_left_);
  turn.input.remove_prefix(input.size());
  const std::string_view more_value = input.substr(0, value_left());
  terminator_ += input.substr(more_value.size());
  bytes_left_ -= input.size();
  if (is_refused_ || whole_ || value_.try_append(more_value)) return;
  is_refused_ = true;
  value_.clear();
  reservation_.reset();
  turn.keys.refuse_value(command_, key(), protocol::Status::kOutOfMemory);
}

bool IncomingValue::step(Turn& turn) {
  constexpr std::size_t kCommandsPerPageUnpacked = 96;
  if (is_relayed_) return awaited_->step(turn);
  awaited_.reset();
  if (prepare_to_join(turn)) return turn.commands += kCommandsPerPageUnpacked, true;
  take_input(turn);
  if (needs_input() || is_refused_) return needs_input();
  if (!command_.is_terminator(terminator_))
    return turn.output.reply(command_, {protocol::Status::kBadDataChunk}), false;

  if (turn.move.is_under_way() && go_through_memcached(turn)) return true;
  if (!whole_) whole_ = value_.take_value();
  turn.keys.store(command_, key(), std::move(*whole_), reservation_ ? reservation_->pages() : 0);
  if (!turn.keys.take_needs_fetch()) return turn.keys.fetcher.note_command_done(), false;
  awaited_ = turn.keys.fetcher.fetch(std::array{Fetcher::wanted_by(command_, key())}, turn.now);
  return true;
}

}  // namespace cuckood::server
