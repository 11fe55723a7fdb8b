#include "server/moving/pull.hpp"

#include <fmt/format.h>

#include "server/moving/translation.hpp"

namespace cuckood::server::moving {

bool Pull::fetch(std::string_view key, store::Now now) {
  bool is_here = false;
  store_.access(store_.key(key), now, [&](const store::Entry& entry) { is_here = entry.found(); });
  if (is_here) return false;
  // With `u`, memcached does not count it as a use of the item.
  write_meta_start(fetches_, "mg", key);
  fetches_ += " v f t c h u\r\n";
  (keys_ += static_cast<char>(key.size())) += key;
  ++commands;
  return true;
}

void Pull::erase(std::string_view key) {
  std::string line;
  write_deletion(line, key);
  repeat(line);
}

void Pull::flush(const protocol::Command& command) {
  write_request(changes_, command);
  owed_ += "flush_all\r\n";  // A delay would start too late.
  ++commands;
}

void Pull::repeat(std::string_view requests) {
  changes_ += requests;
  owed_ += requests;
  commands += std::ranges::count(requests, '\n');
}

bool Pull::seal() {
  request.append(std::exchange(fetches_, {}) + std::exchange(changes_, {}) + "mn\r\n");
  charge(keys_.capacity() + owed_.capacity());
  return commands != 0;
}

bool Pull::take_line(std::string_view line) {
  if (keys_answered_bytes_ < keys_.size()) return begin_item(line), false;
  if (line == "MN") return end(), true;
  if (protocol::is_error(result_of(line).status)) throw BadReply::of(line);
  return false;
}

void Pull::begin_item(std::string_view line) {
  const auto key_size = static_cast<unsigned char>(keys_[keys_answered_bytes_]);
  key_ = std::string_view{keys_}.substr(keys_answered_bytes_ + 1, key_size);
  keys_answered_bytes_ += 1 + key_size;
  item_ = result_of(line);
  if (item_.status == protocol::Status::kOutOfMemory) {
    ++progress_.items_dropped;
  } else if (!item_.has_value && item_.status != protocol::Status::kNotFound) {
    throw BadReply::of(line);
  }
  bytes_left_ = item_.has_value ? item_.size : 0;
  if (item_.has_value && item_.size == 0) store_item({});
  if (!item_.won_claim) return;
  // Reading a stale item claims the right to refill it. Marking it stale again frees that.
  write_meta_start(claims_to_return_, "md", key_);
  claims_to_return_ += item_.cas == 0 ? " I q\r\n" : fmt::format(" I C{} q\r\n", item_.cas);
}

void Pull::take_value(std::string_view bytes) {
  bytes = bytes.substr(0, bytes_left_);
  if (bytes.empty()) return;
  const bool is_first = bytes_left_ == item_.size;
  bytes_left_ -= bytes.size();
  if (is_first && bytes_left_ == 0 && bytes.size() < store::kPageBytes) return store_item(bytes);
  if (is_first && item_.size <= store_.limit_bytes() / 2) value_.emplace(store_);
  if (value_ && !value_->try_append(bytes)) value_.reset();
  if (bytes_left_ != 0) return;
  value_ ? store_item(value_->take_value()) : void(++progress_.items_dropped);
  value_.reset();
}

void Pull::store_item(store::Value&& value) {
  if (was_given_up_) return;  // Its key may have been written since.
  const store::Now now = store_.now();
  const store::Expiry expiry =
      item_.seconds_left < 0
          ? store::Expiry::never()
          : store::Expiry::after(static_cast<std::uint32_t>(item_.seconds_left), now);
  store_.write(store_.key(key_), now, [&](store::Entry& entry) {
    if (entry.found()) return;
    if (!entry.store(std::move(value), item_.flags, expiry)) return void(++progress_.items_dropped);
    if (item_.cas != 0) entry.set_cas(item_.cas);
    entry.set_marks({item_.was_fetched, item_.is_stale, item_.was_claimed});
    ++progress_.items_moved;
  });
}

std::shared_ptr<Exchange> Pull::sequel() {
  if (claims_to_return_.empty()) return nullptr;
  auto sequel = std::make_shared<Pull>(store_, progress_);
  sequel->repeat(claims_to_return_);
  return sequel->seal() ? sequel : nullptr;
}

void Pull::give_up(HeldBytes& owed) {
  if (std::exchange(was_given_up_, true)) return;
  owed.append(owed_);
  end();
}

}  // namespace cuckood::server::moving
