#include "server/session/relaying.hpp"

#include "server/moving/translation.hpp"

namespace cuckood::server {
namespace {

using protocol::Command;
using protocol::Dialect;
using protocol::Status;
using protocol::Verb;

constexpr std::size_t kRelayedBytesAtOnce = 8 * 1024;

void put(Turn& turn, std::string_view text) {
  turn.output.extend_to(std::ranges::copy(text, turn.output.end()).out);
}

}  // namespace

Relaying::Relaying(Service& service, const Waker& wake)
    : service_{service},
      relay_{std::make_shared<moving::Relay>(service.store, service.transfers)},
      listener_{relay_->news, wake} {}

void Relaying::note(const Command& command, bool is_sent, std::optional<Status> answer) {
  const std::string_view key = command.dialect == Dialect::kBinary ? command.key : "";
  keys_ += key;
  asked_.push_back({command.verb, command.dialect, command.mode, answer, is_sent, command.quiet,
                    command.wants_value, command.ends_keys, static_cast<std::uint8_t>(key.size()),
                    command.opcode, command.opaque});
  if (!is_sent) return;
  ++relay_->commands;
  std::string& owed = relay_->owed_if_unanswered;
  if (command.verb == Verb::kFlush) {
    owed += "flush_all\r\n";
  } else if (command.may_change_item() && command.verb != Verb::kGet &&
             command.mode != protocol::Mode::kAdd) {
    moving::write_deletion(owed, command.key);
  }
}

void Relaying::add(const Command& command) {
  note(command, true, std::nullopt);
  moving::write_request(text_, command);
}

void Relaying::add_data(std::string_view bytes) {
  text_ += bytes;
  if (text_.size() >= kRelayedBytesAtOnce) relay_->request.append(std::exchange(text_, {}));
}

void Relaying::add_answered(const Command& command, Status status) { note(command, false, status); }

void Relaying::add_refused_value(const Command& command, Status why) {
  const bool replaces = command.mode == protocol::Mode::kSet && !command.cas;
  note(command, replaces, why);
  if (!replaces) return;
  moving::write_meta_start(text_, "md", command.key);
  text_ += "\r\n";
}

void Relaying::send() {
  if (relay_->commands == 0) return;
  relay_->request.append(std::exchange(text_, {}) + "mn\r\n");
  relay_->charge(asked_.capacity() * sizeof(Asked) + keys_.capacity() +
                 relay_->owed_if_unanswered.capacity());
  service_.move->progress.commands_relayed += relay_->commands;
  service_.move->submit(relay_);
}

store::Wait Relaying::wait(store::Now /*now*/) {
  return !needs_replies_ || relay_->is_over() || relay_->has_replies() ? std::nullopt
                                                                       : store::kUntilWoken;
}

bool Relaying::step(Turn& turn) {
  const bool has_failed = relay_->is_over();
  if (needs_replies_) {
    text_.erase(0, text_.size() - unread_.size());
    const bool held_link_up = relay_->holds_pages();
    needs_replies_ = !relay_->take(text_, kRelayedBytesAtOnce);
    unread_ = text_;
    if (held_link_up && !relay_->holds_pages()) service_.move->wake();
  }
  const bool has_no_more = has_failed && needs_replies_;
  const char* const enough = turn.output.end() + kRelayedBytesAtOnce;
  while (answered_ < asked_.size() || value_bytes_to_pass_ != 0) {
    if (turn.output.end() >= enough) return true;
    needs_replies_ = !advance(turn);
    if (needs_replies_ && !has_no_more) return true;
    if (needs_replies_) fail_command(turn);
    if (turn.hangs_up) return false;
  }
  return false;
}

Command Relaying::next_command() const {
  const Asked& asked = asked_[answered_];
  return {.verb = asked.verb,
          .dialect = asked.dialect,
          .mode = asked.mode,
          .quiet = asked.quiet,
          .wants_value = asked.wants_value,
          .ends_keys = asked.ends_keys,
          .opcode = asked.opcode,
          .opaque = asked.opaque,
          .key = std::string_view{keys_}.substr(keys_answered_bytes_, asked.key_size)};
}

void Relaying::finish_command() {
  keys_answered_bytes_ += asked_[answered_++].key_size;
  has_hit_ = false;
}

bool Relaying::advance(Turn& turn) {
  if (value_bytes_to_pass_ != 0) return pass_value_on(turn);
  const Asked& asked = asked_[answered_];
  const Command command = next_command();
  if (asked.is_sent) return take_line(command, turn);
  if (command.verb != Verb::kIgnore) turn.output.reply(command, {*asked.own_answer});
  finish_command();
  return true;
}

bool Relaying::pass_value_on(Turn& turn) {
  const std::string_view piece = unread_.substr(0, value_bytes_to_pass_);
  put(turn, piece);
  unread_.remove_prefix(piece.size());
  value_bytes_to_pass_ -= piece.size();
  return !piece.empty();
}

bool Relaying::take_line(const Command& command, Turn& turn) {
  const std::size_t skipped = std::min(bytes_to_skip_, unread_.size());
  unread_.remove_prefix(skipped);
  bytes_to_skip_ -= skipped;
  const std::size_t end = unread_.find("\r\n");
  if (end == unread_.npos) return false;
  const std::string_view line = unread_.substr(0, end);
  const std::optional<std::size_t> size = moving::announced_size(line);
  // A binary reply has the number itself in its head.
  if (size && command.verb == Verb::kArithmetic && unread_.size() < end + 2 + *size) return false;
  unread_.remove_prefix(end + 2);
  bytes_to_skip_ = size ? *size + 2 : 0;

  if (const auto own_answer = asked_[answered_].own_answer) {
    turn.output.reply(command, {*own_answer});
  } else if (command.dialect == Dialect::kBinary) {
    answer_in_binary(command, line, turn);
  } else {
    answer_in_text(command, line, turn);
  }
  bytes_to_skip_ -= value_bytes_to_pass_;
  line.starts_with("VALUE ") ? void(has_hit_ = true) : finish_command();
  return true;
}

void Relaying::answer_in_text(const Command& command, std::string_view line, Turn& turn) {
  if (command.dialect == Dialect::kClassic) {
    // Each key has been asked for on its own.
    if (command.wants_value && !line.starts_with("VALUE ")) line = command.ends_keys ? "END" : "";
    if (command.quiet || line.empty()) return;
  } else if (command.quiet) {
    const Status routine = command.verb == Verb::kGet ? Status::kNotFound : Status::kOk;
    if (moving::result_of(line).status == routine) return;
  }
  put(turn, line);
  put(turn, "\r\n");
  value_bytes_to_pass_ = bytes_to_skip_;
}

void Relaying::answer_in_binary(const Command& command, std::string_view line, Turn& turn) {
  if (has_hit_) return;
  protocol::Result result = moving::result_of(line);
  if (command.verb == Verb::kArithmetic && result.has_value)
    result.number = protocol::to_number<std::uint64_t>(unread_.substr(0, result.size)).value_or(0);
  result.has_value &= command.wants_value;
  turn.output.reply(command, result);
  value_bytes_to_pass_ = result.has_value ? result.size : 0;
}

void Relaying::fail_command(Turn& turn) {
  turn.hangs_up = value_bytes_to_pass_ != 0;
  if (turn.hangs_up) return;
  Command command = next_command();
  const bool is_classic_read = command.dialect == Dialect::kClassic && command.wants_value;
  // A list of keys gets one error, in place of its END.
  const bool is_answered = is_classic_read ? !command.ends_keys : has_hit_;
  command.wants_value = command.ends_keys = false;
  if (!is_answered) turn.output.reply(command, {Status::kNoAnswerFromMemcached});
  finish_command();
}

}  // namespace cuckood::server
