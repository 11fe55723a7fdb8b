#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <stop_token>

#include "store/entry.hpp"

namespace cuckood::store {

class Store;

// Disk reads that somebody waits for. Destroying it calls off those that have not begun.
class DiskRequest {
 public:
  // A disk that takes longer is not waited for.
  static constexpr std::uint32_t kPatienceSeconds = 2;

  struct Job;

  DiskRequest(std::shared_ptr<Job> job, Now now) : job_{std::move(job)}, began_at_{now.tick} {}
  ~DiskRequest();
  DiskRequest(const DiskRequest&) = delete;
  DiskRequest& operator=(const DiskRequest&) = delete;

  [[nodiscard]] bool is_done() const;
  // It was refused, or has taken too long.
  [[nodiscard]] bool is_hopeless(Now now) const;

 private:
  const std::shared_ptr<Job> job_;
  const Tick began_at_;
};

// The queue of disk reads, and the work of the threads that serve it. Thread-safe.
class FlashReader {
 public:
  using Done = std::function<void()>;
  using Read = std::function<void(std::size_t number, const DiskBuffer& buffer)>;

  // Past the first, requests should hold only what is needed now. Past the second they are refused.
  static constexpr std::size_t kLongQueue = 4096;
  static constexpr std::size_t kFullQueue = 65'536;

  FlashReader(Store& store, FlashTier& tier) : store_{store}, tier_{tier} {}

  // Has a reading thread call `read` with each number below `count`, and then `done`, unless the
  // request has been destroyed.
  [[nodiscard]] std::unique_ptr<DiskRequest> request(std::size_t count, Read read, Done done,
                                                     Now now);
  // A Read. Afterwards the key's item is in RAM, or is not on disk, unless it has moved again.
  // But one of over `most_bytes` stays where it is, and is returned with no value.
  [[nodiscard]] std::unique_ptr<HollowItem> recall(std::string_view key, std::size_t most_bytes,
                                                   const DiskBuffer& buffer);
  // Another. It does the same for the item at a location.
  void rescue(const FlashTier::Location& location, const DiskBuffer& buffer);
  [[nodiscard]] std::size_t queue_length() const { return queue_length_; }

  // Does one read, and returns false if there was none.
  bool step(const DiskBuffer& buffer);
  void serve_until(const std::stop_token& stop);

 private:
  void finish_reading(const FlashTier::Location& location, const RecordStart& start, const Key& key,
                      const DiskBuffer& buffer);
  void recall_large(const FlashTier::Location& location, const RecordStart& start, const Key& key,
                    const DiskBuffer& buffer);
  void bring_in(const FlashTier::Location& location, const RecordHead& head, const Key& key,
                ValueChecksum sum, Value&& value);

  Store& store_;
  FlashTier& tier_;
  std::mutex huge_value_mutex_;

  std::mutex mutex_;  // Guards the queue.
  std::condition_variable has_work_;
  std::deque<std::shared_ptr<DiskRequest::Job>> queue_;
  Relaxed<std::size_t> queue_length_;
};

}  // namespace cuckood::store
