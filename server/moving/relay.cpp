#include "server/moving/relay.hpp"

#include <utility>

namespace cuckood::server::moving {

bool Relay::take(std::string& text, std::size_t most_bytes) {
  const std::scoped_lock lock{mutex_};
  const std::size_t held = text.size();
  text.resize(held + std::min(most_bytes, replies_.size()));
  return replies_.take(std::span{text}.subspan(held)) != 0;
}

bool Relay::has_replies() const {
  const std::scoped_lock lock{mutex_};
  return !replies_.empty();
}

bool Relay::holds_pages() const {
  const std::scoped_lock lock{mutex_};
  return replies_.uses_pages();
}

void Relay::abandon() {
  const std::scoped_lock lock{mutex_};
  is_abandoned_ = true;
  replies_.consume(replies_.size());
}

bool Relay::take_line(std::string_view line) {
  const bool is_last = line == "MN";
  if (is_last != (answered_ == commands)) throw BadReply::of(line);
  if (is_last) return true;
  if (!line.starts_with("VALUE ")) ++answered_;
  (arrived_ += line) += "\r\n";
  return false;
}

void Relay::pause() {
  if (arrived_.empty()) return;
  // Clearing it would keep its capacity, outside the memory limit, until the client has read all.
  const std::string arrived = std::exchange(arrived_, {});
  std::unique_lock lock{mutex_};
  if (!is_abandoned_ && !is_over()) replies_.append(arrived);
  lock.unlock();
  news.notify();
}

}  // namespace cuckood::server::moving
