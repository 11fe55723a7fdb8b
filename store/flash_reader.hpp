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
  static constexpr std::uint32_t kPatienceSeconds = 2;

  struct Job;

  DiskRequest(const FlashTier& tier, std::shared_ptr<Job> job, Now now)
      : tier_{tier}, job_{std::move(job)}, began_at_{now.tick} {}
  ~DiskRequest();
  DiskRequest(const DiskRequest&) = delete;
  DiskRequest& operator=(const DiskRequest&) = delete;

  [[nodiscard]] bool is_done() const;
  [[nodiscard]] bool is_late(Now now) const {
    return now.seconds_since(began_at_) >= kPatienceSeconds;
  }
  // It is late, and in all that time the disk has done nothing for anybody.
  [[nodiscard]] bool has_stalled(Now now);

 private:
  const FlashTier& tier_;
  const std::shared_ptr<Job> job_;
  const Tick began_at_;
  Tick asked_at_ = began_at_;
  Tick watched_since_ = began_at_;
};

// The queue of disk reads, and the work of the threads that serve it. Thread-safe.
class FlashReader {
 public:
  using Done = std::function<void()>;
  using Read = std::function<void(std::size_t number, const DiskBuffer& buffer)>;

  // Past the first, requests should hold only what is needed now. Past the second, a command that
  // can do without its item should.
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
                                                   bool counts_as_read, const DiskBuffer& buffer);
  [[nodiscard]] std::size_t queue_length() const { return queue_length_; }

  // Does one read, and returns false if there was none.
  bool step(const DiskBuffer& buffer);
  void serve_until(const std::stop_token& stop);

 private:
  // A record that is on its way into RAM.
  struct Found {
    const FlashTier::Location& location;
    const RecordStart& start;
    const Key& key;
    bool counts_as_read;
  };

  void recall_small(const Found& found);
  void recall_large(const Found& found, const DiskBuffer& buffer);
  void bring_in(const Found& found, ValueChecksum sum, Value&& value);

  Store& store_;
  FlashTier& tier_;
  std::mutex huge_value_mutex_;

  std::mutex mutex_;  // Guards the queue.
  std::condition_variable has_work_;
  std::deque<std::shared_ptr<DiskRequest::Job>> queue_;
  Relaxed<std::size_t> queue_length_;
};

}  // namespace cuckood::store
