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

bool DiskRequest::has_stalled(Now now) {
  // It is asked several times a second. After a longer gap, the whole process has been paused.
  if (now.tick > std::exchange(asked_at_, now.tick) + kTicksPerSecond) watched_since_ = now.tick;
  return now.seconds_since(std::max(watched_since_, tier_.progress_at())) >= kPatienceSeconds;
}

std::unique_ptr<DiskRequest> FlashReader::request(std::size_t count, Read read, Done done,
                                                  Now now) {
  auto job = std::make_shared<DiskRequest::Job>();
  job->count = count;
  job->read = std::move(read);
  job->done = std::move(done);
  if (count != 0) {
    const std::scoped_lock lock{mutex_};
    queue_.push_back(job);
    queue_length_ += count;
  }
  count > 1 ? has_work_.notify_all() : has_work_.notify_one();
  return std::make_unique<DiskRequest>(tier_, std::move(job), now);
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
                                                bool counts_as_read, const DiskBuffer& buffer) {
  const Reclaimer::MayWaitForDisk so_that_reading_loses_nothing;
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
    const Found found{*location, *start, key, counts_as_read};
    start->head.stored_size < kPageBytes ? recall_small(found) : recall_large(found, buffer);
  } else if (start->head.marks & RecordHead::kStale) {
    // Even a look at it may change its marks.
    return recall(text, SIZE_MAX, counts_as_read, buffer);
  } else {
    tier_.count_head_read();
    return std::make_unique<HollowItem>(tier_, *location, *start);
  }
  return nullptr;
}

void FlashReader::recall_small(const Found& found) {
  const std::string_view value = found.start.rest.substr(0, found.start.head.stored_size);
  ValueChecksum sum = tier_.start_checksum();
  sum.add(value);
  bring_in(found, sum, value);
}

void FlashReader::recall_large(const Found& found, const DiskBuffer& buffer) {
  const auto& [location, start, key, counts_as_read] = found;
  const RecordHead& head = start.head;
  // RAM could not keep it until it had been sent. A limit that has been lowered may go up again.
  if (pages_for(head.stored_size) > store_.limit_pages() * 2 / 3) {
    if (store_.limit_bytes() > store_.config().memory_bytes / 4 * 3) tier_.drop(location);
    return;
  }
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
  bring_in(found, sum, value.take_value());
}

void FlashReader::bring_in(const Found& found, ValueChecksum sum, Value&& value) {
  const Now now = store_.now();
  if (!tier_.confirm(found.location, found.start.head, sum, now)) return;
  store_.write(found.key, now, [&](Entry& entry) {
    entry.recall(found.location, found.start.head, std::move(value), found.counts_as_read);
  });
}

}  // namespace cuckood::store
