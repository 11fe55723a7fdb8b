#include "server/session/incoming_value.hpp"

namespace cuckood::server {

IncomingValue::IncomingValue(Service& service, const protocol::Command& command,
                             std::string_view head, std::size_t pages, const Waker& wake)
    : service_{service},
      head_{head},
      key_{command.key},
      words_{command.words},
      command_{command},
      bytes_left_{command.data_size + command.terminator_size()},
      value_{service.store} {
  command_.key = key_;
  command_.words = words_;
  if (pages > TransferBudget::kUnreservedPages || service.transfers.is_exhausted()) {
    reservation_.emplace(service.transfers, pages, wake);
  }
}

void IncomingValue::pack(Luggage& luggage) {
  if (is_refused_) {
    luggage.bookmark.bytes_to_skip = bytes_left_;
    return;
  }
  luggage.read_again(head_);
  if (whole_)
    whole_->chain.for_each_piece([&](auto page) { return luggage.read_again(page), true; });
  // A page at a time, so that the copy takes no more memory.
  while (!value_.empty()) {
    std::string_view first;
    value_.for_each_piece([&](std::string_view piece) { return first = piece, false; });
    luggage.read_again(first);
    value_.consume(first.size());
  }
  luggage.read_again(terminator_);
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
  return fetching_ ? fetching_->wait(now) : std::nullopt;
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
  if (prepare_to_join(turn)) return turn.commands += kCommandsPerPageUnpacked, true;
  take_input(turn);
  if (needs_input() || is_refused_) return needs_input();
  if (!command_.is_terminator(terminator_))
    return turn.output.reply(command_, {protocol::Status::kBadDataChunk}), false;

  if (!whole_) whole_ = value_.take_value();
  turn.keys.store(command_, key(), std::move(*whole_), reservation_ ? reservation_->pages() : 0);
  if (!turn.keys.take_needs_fetch()) return turn.keys.fetcher.note_command_done(), false;
  fetching_ = turn.keys.fetcher.fetch(std::array{Fetcher::wanted_by(command_, key())}, turn.now);
  return true;
}

}  // namespace cuckood::server
