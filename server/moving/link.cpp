#include "server/moving/link.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "server/moving/translation.hpp"

namespace cuckood::server::moving {

Link::Link(store::Store& store, Dialled dialled, std::string login)
    : store_{store}, dialled_{std::move(dialled)}, login_{std::move(login)} {
  // A server that speaks only TLS or the binary protocol hangs up only when it has a whole header.
  send(std::make_shared<Query>(store, fmt::format("{:24}\r\n", "mn"),
                               std::bind_front(&Link::take_greeting, this)));
}

// The login waits for memcached to demand one, since it would otherwise be stored as an item.
bool Link::take_greeting(std::string_view line) {
  if (line == "MN") return find_own_name(), true;
  if (line == "ERROR") throw BadReply{"it is older than memcached 1.6"};
  if (!line.starts_with("CLIENT_ERROR unauthenticated")) throw BadReply::of(line);
  if (login_.empty()) throw BadReply{"it needs a login, which --move-login gives"};
  const auto take = [this](std::string_view reply) {
    if (reply != "STORED") throw BadReply{"it refused the login"};
    return find_own_name(), true;
  };
  send(std::make_shared<Query>(
      store_, fmt::format("set auth 0 0 {}\r\n{}\r\n", login_.size(), login_), take));
  return true;
}

void Link::find_own_name() { send(list_peers(store_, std::bind_front(&Link::choose_name, this))); }

// Behind NAT or on a Unix socket, the address does not tell. But whoever asks for the list is
// running a command in it every time.
void Link::choose_name(const std::vector<Peer>& peers) {
  std::set<std::string> running;
  for (const Peer& peer : peers) {
    if (peer.address() == dialled_.address && !dialled_.address.starts_with("unix:")) {
      name_ = peer.name;
      return;
    }
    if (peer.is_running && (possible_names_.empty() || possible_names_.contains(peer.name)))
      running.insert(peer.name);
  }
  if (running.empty()) throw BadReply{"its list of connections does not show ours"};
  possible_names_ = std::move(running);
  possible_names_.size() == 1 ? void(name_ = *possible_names_.begin()) : find_own_name();
}

bool Link::step(store::Tick tick) {
  if (std::exchange(tick_, tick) != tick) {
    ++silent_ticks_;
    // The last step tells how the tick was spent, since this one may come because room was made.
    if (is_held_ && ++held_ticks_ > most_held_ticks()) {
      HeldBytes not_owed{store_};
      sent_.front()->give_up(not_owed);
    }
  }
  is_held_ = !sent_.empty() && !sent_.front()->can_take_more();
  const bool awaits_reply = !sent_.empty() && !is_held_;
  const bool has_read = awaits_reply && trouble_.empty() && read();
  if (has_read || !awaits_reply) silent_ticks_ = 0;
  return write() || has_read;
}

// All wait while one client is slow to take its replies, so it soon loses the rest of them.
store::Tick Link::most_held_ticks() const {
  const auto has_commands = [](const auto& exchange) { return exchange->commands != 0; };
  const bool commands_wait = std::any_of(sent_.begin() + 1, sent_.end(), has_commands) ||
                             std::ranges::any_of(unsent_, has_commands);
  return commands_wait ? store::kTicksPerSecond / 2 : 10 * store::kTicksPerSecond;
}

bool Link::write() {
  constexpr std::size_t kBytesPerWrite = 64 * 1024;
  if (!trouble_.empty()) return false;
  while (out_.size() < kBytesPerWrite) {
    if (sent_.empty() || sent_.back()->request.empty()) {
      if (unsent_.empty()) break;
      sent_.push_back(std::move(unsent_.front()));
      unsent_.pop_front();
    }
    HeldBytes& request = sent_.back()->request;
    const std::size_t held = out_.size();
    out_.resize(held + std::min(request.size(), kBytesPerWrite));
    static_cast<void>(request.take(std::span{out_}.subspan(held)));
  }
  if (out_.empty()) return false;
  iovec bytes{out_.data(), out_.size()};
  const auto [written, is_over] = dialled_.transport->write({&bytes, 1});
  out_.erase(0, written);
  if (is_over) trouble_ = dialled_.why_it_ended();
  // The kernel takes later requests even if memcached is stuck, so only the first one counts.
  if (written != 0 && !sent_.empty() && !sent_.front()->request.empty()) silent_ticks_ = 0;
  return written != 0;
}

bool Link::read() {
  const std::size_t held = unread_.size();
  if (held != 0) std::memmove(in_.data(), unread_.data(), held);
  iovec room{in_.data() + held, in_.size() - held};
  const auto [size, is_over] = dialled_.transport->read({&room, 1});
  unread_ = {in_.data(), held + size};
  try {
    take_replies();
    if (is_over) trouble_ = dialled_.why_it_ended();
  } catch (const BadReply& error) {
    trouble_ = error.what();
  }
  if (!sent_.empty() && size != 0) sent_.front()->pause();
  return size != 0;
}

void Link::take_replies() {
  constexpr std::size_t kMaxReplyLineBytes = 8192;
  while (!unread_.empty()) {
    if (sent_.empty()) throw BadReply::of(unread_);
    Exchange& exchange = *sent_.front();
    if (value_left_ != 0) {
      const std::string_view piece = unread_.substr(0, value_left_);
      unread_.remove_prefix(piece.size());
      value_left_ -= piece.size();
      exchange.take_value(piece);
      continue;
    }
    const std::size_t end = unread_.find('\n');
    if (end == unread_.npos && unread_.size() > kMaxReplyLineBytes) throw BadReply::of(unread_);
    if (end == unread_.npos) return;
    const std::string_view line = protocol::without_carriage_return(unread_.substr(0, end));
    unread_.remove_prefix(end + 1);
    if (const auto size = announced_size(line)) value_left_ = *size + 2;
    if (!exchange.take_line(line)) continue;
    if (!exchange.request.empty() || value_left_ != 0) throw BadReply::of(line);
    exchange.pause();
    if (auto sequel = exchange.sequel()) send(std::move(sequel));
    sent_.pop_front();
    held_ticks_ = 0;
  }
}

void Link::give_up(HeldBytes& owed) {
  for (const auto& exchange : sent_) exchange->give_up(owed);
  for (const auto& exchange : std::exchange(unsent_, {})) exchange->give_up(owed);
}

}  // namespace cuckood::server::moving
