#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "store/engine/engine.hpp"
#include "store/flash/hollow_item.hpp"

namespace cuckood::store {

// The queue of disk reads, and the work of the threads that serve it. Thread-safe.
class FlashReader {
 public:
  using Read = std::function<void(std::size_t number, const DiskBuffer& buffer)>;

  // Past the first, requests should hold only what is needed now. Past the second, a command that
  // can do without its item should.
  static constexpr std::size_t kLongQueue = 4096;
  static constexpr std::size_t kFullQueue = 65'536;

  // Reads that somebody waits for. Destroying it calls off those that have not begun.
  class Request {
   public:
    static constexpr std::uint32_t kPatienceSeconds = 2;

    // Has reading threads call `read` with each number below `count`, and then `wake`.
    Request(FlashReader& reader, std::size_t count, Read read, const Waker& wake, Now now);
    ~Request() { reads_->is_wanted = false; }

    [[nodiscard]] bool is_done() const { return reads_->finished == reads_->count; }
    [[nodiscard]] bool is_late(Now now) const {
      return now.seconds_since(began_at_) >= kPatienceSeconds;
    }
    // It is late, and in all that time the disk has done nothing for anybody.
    [[nodiscard]] bool has_stalled(Now now);
    // When those two should next be asked.
    [[nodiscard]] Tick next_look(Now now) const {
      return began_at_ + (now.seconds_since(began_at_) + 1) * kTicksPerSecond;
    }

   private:
    friend class FlashReader;

    struct Reads {
      std::size_t count;
      Read read;
      std::size_t begun = 0;  // Guarded by the queue's lock.
      std::atomic<std::size_t> finished{0};
      std::atomic<bool> is_wanted{true};
      Signal done;
    };

    const FlashTier& tier_;
    const std::shared_ptr<Reads> reads_;
    const Signal::Listener listener_;
    const Tick began_at_;
    Tick asked_at_ = began_at_;
    Tick watched_since_ = began_at_;
  };

  FlashReader(Engine& of_engine, FlashTier& of_tier) : engine{of_engine}, tier{of_tier} {}

  // For a Read. Afterwards the key's item is in RAM, or is not on disk, unless it has moved again.
  // But one of over `most_bytes` stays where it is, and is returned with no value.
  [[nodiscard]] std::unique_ptr<HollowItem> recall(std::string_view key, std::size_t most_bytes,
                                                   bool counts_as_read, const DiskBuffer& buffer);
  // For a record whose start has been read into the buffer. Afterwards it is not on disk.
  void bring_in_for_good(const FlashTier::Location& location, const RecordStart& start,
                         const DiskBuffer& buffer);
  [[nodiscard]] std::size_t queue_length() const { return queue_length_; }
  // Does one read, and returns false if there was none.
  bool step(const DiskBuffer& buffer);

  Engine& engine;
  FlashTier& tier;
  Wakeup has_work;

 private:
  // A record that is on its way into RAM.
  struct Found {
    const FlashTier::Location& location;
    const RecordStart& start;
    const Key& key;
    bool counts_as_read;
    bool leaves_copy = true;
  };

  void recall_value(const Found& found, const DiskBuffer& buffer);
  void recall_large(const Found& found, const DiskBuffer& buffer);
  void bring_in(const Found& found, Value&& value);

  std::mutex huge_value_mutex_;
  std::mutex mutex_;  // Guards the queue.
  std::deque<std::shared_ptr<Request::Reads>> queue_;
  Relaxed<std::size_t> queue_length_;
};

}  // namespace cuckood::store
