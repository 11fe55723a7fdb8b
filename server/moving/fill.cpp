#include "server/moving/fill.hpp"

#include "protocol/text/percent.hpp"
#include "server/moving/translation.hpp"
#include "server/os/log.hpp"

namespace cuckood::server::moving {
namespace {

using namespace std::chrono_literals;

// A client's pull waits behind these, so they are kept to about a millisecond each.
constexpr std::size_t kBatchesAtOnce = 2;
constexpr std::size_t kLeastKeysPerBatch = 16;
constexpr std::size_t kMostKeysPerBatch = 1024;
constexpr std::size_t kMostBytesPerBatch = 256 * 1024;
constexpr auto kTimeForBatches = 2ms;

}  // namespace

std::optional<Instant> Fill::step(Instant now) {
  end_batches(now);
  if (is_done_ || !source_.answers()) return std::nullopt;
  try {
    list(now);
  } catch (const BadReply& error) {
    start_again(now, error.what());
  }
  if (!has_keys()) {
    is_done_ = parts_listed_ == parts_ && batches_.empty();
  } else if (batches_.size() < kBatchesAtOnce) {
    if (now < send_at_) return send_at_;
    if (store_.is_making_room()) return now + 1ms;
    is_done_ = store_.is_full_for_good(store::pages_for(keys_.size()));
    is_done_ ? void(progress_.items_dropped += progress_.items_left) : send_batch(now);
    return now;
  }
  return std::nullopt;
}

void Fill::list(Instant now) {
  if (!is_listing_ && (parts_listed_ == parts_ || has_keys() || now < list_at_)) return;
  Link* const link = source_.listing_link();
  if (link == nullptr || std::exchange(is_listing_, true)) return;
  has_overflowed_ = false;
  listed_bytes_ = 0;
  // Walking the hash table, unlike walking the LRU lists, misses no item.
  link->send(std::make_shared<Query>(store_, "lru_crawler metadump hash\r\n",
                                     std::bind_front(&Fill::take_listed, this)));
  link->write();
}

bool Fill::take_listed(std::string_view line) {
  const std::size_t most_bytes = store_.limit_bytes() / 4;
  if (line == "OK") return false;
  if (line == "END") {
    is_listing_ = false;
    parts_listed_ = has_overflowed_ ? 0 : parts_listed_ + 1;
    if (has_overflowed_) parts_ *= listed_bytes_ / most_bytes + 2;
    return true;
  }
  if (!line.starts_with("key=")) throw BadReply::of(line);
  const std::string_view key = line.substr(4, line.find(' ') - 4);
  if (parts_ > 1 && store::hash_of(key, 0) % parts_ != parts_listed_) return false;
  const std::string_view size =
      protocol::Words{line.substr(std::min(line.rfind(" size="), line.size() - 6) + 6)}.next();
  if (listed_bytes_ == 0)
    progress_.with_details([](auto& details) { details.fill_trouble.clear(); });
  listed_bytes_ += size.size() + key.size() + 2;
  has_overflowed_ |= keys_.size() > most_bytes;
  if (!has_overflowed_) keys_.append(fmt::format("{} {}\n", size, key));
  return false;
}

void Fill::start_again(Instant now, const std::string& why) {
  source_.close_listing_link();
  is_listing_ = false;
  parts_listed_ = 0;
  keys_.consume(keys_.size());
  next_keys_ = {};
  list_at_ = now + 250ms;
  // It is busy whenever its own crawler is at work.
  if (why.empty() || why.find("BUSY") != why.npos) return;
  if (why !=
      progress_.with_details([&](auto& all) { return std::exchange(all.fill_trouble, why); }))
    log(Level::kWarning, "memcached does not list its keys, since {}; trying again", why);
}

void Fill::end_batches(Instant now) {
  for (; !batches_.empty() && batches_.front().pull->is_over(); batches_.pop_front()) {
    if (batches_.front().pull->was_given_up()) start_again(now, "");
    const Instant::duration took = now - batches_.front().sent_at;
    quickest_batch_ = std::min(quickest_batch_, took);
    const bool was_quick = took <= 2 * quickest_batch_ + kTimeForBatches;
    keys_per_batch_ =
        std::clamp(was_quick ? keys_per_batch_ + kLeastKeysPerBatch : keys_per_batch_ * 3 / 4,
                   kLeastKeysPerBatch, kMostKeysPerBatch);
  }
}

void Fill::send_batch(Instant now) {
  const std::size_t most_keys =
      items_per_second == 0 ? keys_per_batch_
                            : std::clamp<std::uint64_t>(items_per_second / 100, 1, keys_per_batch_);
  const store::Now time = store_.now();
  auto pull = std::make_shared<Pull>(store_, progress_);
  std::size_t keys = 0;
  for (std::size_t bytes = 0; has_keys() && keys < most_keys && bytes < kMostBytesPerBatch;
       ++keys) {
    if (next_keys_.empty()) next_keys_ = taken_keys_ = keys_.take_lines();
    const std::string_view line = next_keys_.substr(0, next_keys_.find('\n'));
    next_keys_.remove_prefix(line.size() + 1);
    const std::size_t gap = line.find(' ');
    const std::string key = protocol::percent_decode(line.substr(gap + 1));
    if (key.empty() || key.size() > protocol::kMaxKeyBytes || !can_be_named(key)) {
      ++progress_.items_dropped;
    } else if (key != Source::kMarkKey && pull->fetch(key, time)) {
      bytes += protocol::to_number<std::uint32_t>(line.substr(0, gap)).value_or(0);
    }
  }
  progress_.items_left -= std::min<std::uint64_t>(keys, progress_.items_left);
  if (items_per_second != 0)
    send_at_ =
        std::max(send_at_, now - 10ms) + std::chrono::nanoseconds{1s} * keys / items_per_second;
  if (!pull->seal()) return;
  source_.send(batches_.emplace_back(std::move(pull), now).pull);
}

}  // namespace cuckood::server::moving
