#include "store/flash_reader.hpp"

#include "store/page_buffer.hpp"

namespace cuckood::store {

struct DiskRequest::Job {
  std::size_t count = 0;
  std::size_t begun = 0;  // Guarded by the queue's lock.
  std::atomic<std::size_t> finished{0};
  std::atomic<bool> is_wanted{true};
  FlashReader::Read read;

  std::mutex mutex;  // Guards `done`.
  FlashReader::Done done;
};

DiskRequest::~DiskRequest() {
  const std::scoped_lock lock{job_->mutex};
  job_->is_wanted = false;
  job_->done = nullptr;
}

bool DiskRequest::is_done() const { return job_->finished == job_->count; }

bool DiskRequest::is_hopeless(Now now) const {
  return !job_->is_wanted || now.seconds_since(began_at_) >= kPatienceSeconds;
}

std::unique_ptr<DiskRequest> FlashReader::request(std::size_t count, Read read, Done done,
                                                  Now now) {
  auto job = std::make_shared<DiskRequest::Job>();
  job->count = count;
  job->read = std::move(read);
  job->done = std::move(done);
  if (const std::scoped_lock lock{mutex_}; queue_length_ >= kFullQueue) {
    job->is_wanted = false;
  } else if (count != 0) {
    queue_.push_back(job);
    queue_length_ += count;
  }
  count > 1 ? has_work_.notify_all() : has_work_.notify_one();
  return std::make_unique<DiskRequest>(std::move(job), now);
}

bool FlashReader::step(const DiskBuffer& buffer) {
  std::unique_lock lock{mutex_};
  if (queue_.empty()) return false;
  const std::shared_ptr job = queue_.front();
  const std::size_t number = job->begun++;
  if (job->begun == job->count) queue_.pop_front();
  queue_length_ -= 1;
  lock.unlock();

  if (job->is_wanted) job->read(number, buffer);
  if (++job->finished != job->count) return true;
  const std::scoped_lock finishing{job->mutex};
  if (job->done) job->done();
  return true;
}

void FlashReader::serve_until(const std::stop_token& stop) {
  const DiskBuffer buffer{FlashTier::kReadBufferBytes};
  const std::stop_callback wake_to_stop{stop, [this] {
                                          const std::scoped_lock lock{mutex_};
                                          has_work_.notify_all();
                                        }};
  while (!stop.stop_requested()) {
    if (step(buffer)) continue;
    std::unique_lock lock{mutex_};
    has_work_.wait(lock, [&] { return !queue_.empty() || stop.stop_requested(); });
  }
}

std::unique_ptr<HollowItem> FlashReader::recall(std::string_view text, std::size_t most_bytes,
                                                const DiskBuffer& buffer) {
  const Key key = store_.key(text);
  const Now now = store_.now();
  std::optional<FlashTier::Location> location;
  store_.access(key, now, [&](const Entry& entry) {
    if (!entry.found()) location = tier_.locate(text, now);
  });
  if (!location) return nullptr;
  const bool stays = location->rough_size > most_bytes;
  const auto start = tier_.read_start(*location, stays ? 0 : SIZE_MAX, buffer, now);
  if (!start) return nullptr;
  if (start->key != text || tier_.expiry_of(start->head).has_passed(now)) {
    tier_.drop(*location);
  } else if (!stays) {
    finish_reading(*location, *start, key, buffer);
  } else if (start->head.marks & RecordHead::kStale) {
    return recall(text, SIZE_MAX, buffer);  // Even a look at it may change its marks.
  } else {
    tier_.count_head_read();
    return std::make_unique<HollowItem>(tier_, *location, *start);
  }
  return nullptr;
}

void FlashReader::rescue(const FlashTier::Location& location, const DiskBuffer& buffer) {
  const auto start = tier_.read_start(location, SIZE_MAX, buffer, store_.now());
  if (!start) return;
  const std::string text{start->key};  // Further reads overwrite the buffer.
  tier_.count_rescue();
  finish_reading(location, *start, store_.key(text), buffer);
}

void FlashReader::finish_reading(const FlashTier::Location& location, const RecordStart& start,
                                 const Key& key, const DiskBuffer& buffer) {
  const RecordHead& head = start.head;
  if (tier_.expiry_of(head).has_passed(store_.now()) ||
      head.value_size() > store_.limit_bytes() / 2)
    return tier_.drop(location);
  if (head.stored_size >= kPageBytes) return recall_large(location, start, key, buffer);
  const std::string_view value = start.rest.substr(0, head.stored_size);
  ValueChecksum sum = tier_.start_checksum();
  sum.add(value);
  bring_in(location, head, key, sum, value);
}

void FlashReader::recall_large(const FlashTier::Location& location, const RecordStart& start,
                               const Key& key, const DiskBuffer& buffer) {
  const RecordHead& head = start.head;
  // All the threads together must leave most of the memory to others.
  std::unique_lock one_at_a_time{huge_value_mutex_, std::defer_lock};
  if (pages_for(head.stored_size) * tier_.config().reader_threads > store_.limit_pages() / 4)
    one_at_a_time.lock();
  PageBuffer value{store_};
  value.append(start.rest.substr(0, head.stored_size));
  while (value.size() < head.stored_size) {
    const auto more = tier_.read_more(location, head, value.size(), buffer, store_.now());
    if (!more) return;
    value.append(*more);
  }
  ValueChecksum sum = tier_.start_checksum();
  value.for_each_piece([&](std::string_view page) { return sum.add(page), true; });
  bring_in(location, head, key, sum, value.take_value());
}

void FlashReader::bring_in(const FlashTier::Location& location, const RecordHead& head,
                           const Key& key, ValueChecksum sum, Value&& value) {
  const Now now = store_.now();
  if (!tier_.confirm(location, head, sum, now)) return;
  store_.write(key, now, [&](Entry& entry) { entry.recall(location, head, std::move(value)); });
}

}  // namespace cuckood::store
