#include "store/flash/reader.hpp"

#include "store/values/page_buffer.hpp"

namespace cuckood::store {

FlashReader::Request::Request(FlashReader& reader, std::size_t count, Read read, const Waker& wake,
                              Now now)
    : tier_{reader.tier},
      reads_{new Reads{count, std::move(read)}},
      listener_{reads_->done, wake},
      began_at_{now.tick} {
  if (count == 0) return;
  std::unique_lock lock{reader.mutex_};
  reader.queue_.push_back(reads_);
  reader.queue_length_ += count;
  lock.unlock();
  reader.has_work.signal(static_cast<int>(count));
}

bool FlashReader::Request::has_stalled(Now now) {
  // After a gap that is much longer than was asked for, the whole process has been paused.
  if (now.tick > std::exchange(asked_at_, now.tick) + kTicksPerSecond * 3 / 2)
    watched_since_ = now.tick;
  return now.seconds_since(std::max(watched_since_, tier_.progress_at())) >= kPatienceSeconds;
}

bool FlashReader::step(const DiskBuffer& buffer) {
  std::unique_lock lock{mutex_};
  if (queue_.empty()) return false;
  const std::shared_ptr reads = queue_.front();
  const std::size_t number = reads->begun++;
  if (reads->begun == reads->count) queue_.pop_front();
  queue_length_ -= 1;
  lock.unlock();
  // Signals that come together may wake only one thread.
  if (queue_length_ != 0) has_work.signal();

  if (reads->is_wanted) reads->read(number, buffer);
  if (++reads->finished == reads->count) reads->done.notify();
  return true;
}

std::unique_ptr<HollowItem> FlashReader::recall(std::string_view text, std::size_t most_bytes,
                                                bool counts_as_read, const DiskBuffer& buffer) {
  const Reclaimer::MayWaitForTier so_that_reading_loses_nothing;
  const Key key = engine.key(text);
  const Now now = engine.now();
  std::optional<FlashTier::Location> location;
  engine.access(key, now, [&](const Entry& entry) {
    if (!entry.found()) location = tier.locate(text, now);
  });
  if (!location) return nullptr;
  const bool stays = location->rough_size > most_bytes;
  const auto start = tier.read_start(*location, stays ? 0 : SIZE_MAX, buffer, now);
  if (!start) return nullptr;
  if (start->key != text || tier.expiry_of(start->head).has_passed(now)) {
    tier.drop(*location);
  } else if (!stays) {
    recall_value({*location, *start, key, counts_as_read}, buffer);
  } else if (start->head.marks & RecordHead::kStale) {
    // Even a look at it may change its marks.
    return recall(text, SIZE_MAX, counts_as_read, buffer);
  } else {
    tier.count_head_read();
    return std::make_unique<HollowItem>(tier, *location, *start);
  }
  return nullptr;
}

void FlashReader::bring_in_for_good(const FlashTier::Location& location, const RecordStart& start,
                                    const DiskBuffer& buffer) {
  const std::string text{start.key};  // Further reads overwrite the buffer.
  recall_value({location, start, engine.key(text), false, false}, buffer);
  if (tier.is_indexed(location)) tier.drop(location);
}

void FlashReader::recall_value(const Found& found, const DiskBuffer& buffer) {
  const std::size_t size = found.start.head.stored_size;
  size < kPageBytes ? bring_in(found, found.start.rest.substr(0, size))
                    : recall_large(found, buffer);
}

void FlashReader::recall_large(const Found& found, const DiskBuffer& buffer) {
  const auto& [location, start, key, counts_as_read, leaves_copy] = found;
  const RecordHead& head = start.head;
  // RAM could not keep it until it had been sent. A limit that has been lowered may go up again.
  if (pages_for(head.stored_size) > engine.limit_pages() * 2 / 3) {
    if (engine.limit_bytes() > engine.config().memory_bytes / 4 * 3) tier.drop(location);
    return;
  }
  // All the threads together must leave most of the memory to others.
  std::unique_lock one_at_a_time{huge_value_mutex_, std::defer_lock};
  if (pages_for(head.stored_size) * tier.config().reader_threads > engine.limit_pages() / 4)
    one_at_a_time.lock();
  PageBuffer value{engine};
  value.append(start.rest.substr(0, head.stored_size));
  while (value.size() < head.stored_size) {
    const auto more = tier.read_more(location, head, value.size(), buffer, engine.now());
    if (!more) return;
    value.append(*more);
  }
  bring_in(found, value.take_value());
}

void FlashReader::bring_in(const Found& found, Value&& value) {
  const Now now = engine.now();
  const RecordHead& head = found.start.head;
  if (!tier.confirm(found.location, head, value.chain, value.tail, now)) return;
  value.encoding = Encoding{head.encoding_bits};
  engine.write(found.key, now, [&](Entry& entry) {
    // The key may have changed since the record was located.
    if (entry.found() || !tier.claim(found.location, found.key.text)) return;
    // To the policy, which knows only RAM, such a read is a miss and its refill.
    if (found.counts_as_read) entry.count_miss();
    if (!entry.bring_back(tier.header_of(found.location, head), head.flags, std::move(value)) ||
        !found.leaves_copy)
      tier.forget(found.key.text);
  });
}

}  // namespace cuckood::store
