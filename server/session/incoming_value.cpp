#include "server/session/incoming_value.hpp"

namespace cuckood::server {

IncomingValue::IncomingValue(Service& service, const protocol::Command& command, std::size_t pages,
                             const Waker& wake)
    : service_{service},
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

void IncomingValue::note_bytes_ready(std::size_t bytes) {
  // A little less than a new socket holds.
  constexpr std::size_t kFastStartBytes = 48 * 1024;
  // In time, even a trickle fills a socket, so only what came lately counts.
  const std::size_t before =
      std::exchange(ready_before_[1], std::exchange(ready_before_[0], bytes));
  if (reservation_ && (bytes >= bytes_left_ || bytes >= before + kFastStartBytes))
    reservation_->hurry();
}

bool IncomingValue::prepare(std::size_t input_bytes, store::Now now) {
  if (!command_.joins() || is_refused_ || input_bytes < bytes_left_ ||
      !service_.options.compresses) {
    return false;
  }
  if (!joined_to_)
    joined_to_ = std::make_unique<store::LargeValueExpander>(service_.store, key(), now);
  return joined_to_->step(now);
}

std::size_t IncomingValue::feed(std::string_view input, KeyCommands& key_commands, Output& output) {
  input = input.substr(0, bytes_left_);
  const std::string_view more_value = input.substr(0, value_left());
  terminator_ += input.substr(more_value.size());
  bytes_left_ -= input.size();

  if (!is_refused_ && !whole_ && !value_.try_append(more_value)) {
    is_refused_ = true;
    value_.clear();
    reservation_.reset();
    key_commands.refuse_value(command_, key(), protocol::Status::kOutOfMemory);
  }
  if (is_done() && !is_refused_) {
    if (command_.is_terminator(terminator_)) {
      if (!whole_) whole_ = value_.take_value();
      key_commands.store(command_, key(), std::move(*whole_),
                         reservation_ ? reservation_->pages() : 0);
    } else {
      output.reply(command_, {protocol::Status::kBadDataChunk});
    }
  }
  return input.size();
}

}  // namespace cuckood::server
