#pragma once

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>
#include <optional>

#include "store/base/disk.hpp"
#include "store/base/spin_mutex.hpp"
#include "store/base/wakeup.hpp"

namespace cuckood::store {

// Memory that a Disk can read and write. Its size is a multiple of Disk::kBlockBytes.
class DiskBuffer {
 public:
  explicit DiskBuffer(std::size_t size)
      : bytes_{static_cast<char*>(std::aligned_alloc(Disk::kBlockBytes, size))}, size_{size} {
    if (!bytes_) throw std::bad_alloc{};
    // The system supplies it now, and not in a burst that the container's limit has no room for.
    std::memset(bytes_.get(), 0, size);
  }

  [[nodiscard]] char* data() const { return bytes_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  struct Free {
    void operator()(char* bytes) const { std::free(bytes); }
  };

  std::unique_ptr<char, Free> bytes_;
  std::size_t size_;
};

// An endless stream of bytes, of which the disk holds the newest. Appending only copies into a
// buffer, and never waits for the disk. Thread-safe.
class FlashLog {
 public:
  FlashLog(Disk& disk, std::size_t buffer_bytes) : disk_{disk}, buffer_{buffer_bytes} {}

  // Calls fill(position, add), which passes `size` bytes to add(std::string_view). Returns nothing
  // if the buffer has no room, or if the log has come round to what it is to keep.
  template <class Fill>
  [[nodiscard]] std::optional<std::uint64_t> append(std::size_t size, Fill fill) {
    std::unique_lock lock{mutex_};
    const std::uint64_t start = head_;
    if (is_at_kept_bytes()) return std::nullopt;
    if (!has_room_for(size)) return has_lacked_room_ = true, std::nullopt;
    std::uint64_t end = start;
    fill(start, [&](std::string_view bytes) { end = copy_in(end, bytes); });
    advance_head(size);
    const bool is_worth_writing = head_ - written_ >= least_write_bytes();
    lock.unlock();
    if (is_worth_writing) has_work.signal();
    return start;
  }

  // Appending stops a little before it would overwrite this position.
  void keep_from(std::uint64_t position) { kept_from_ = position; }
  // If so, whoever can wait should not append. The rest of the buffer is for those who cannot.
  [[nodiscard]] bool is_backed_up() const {
    return unwritten_bytes() > buffer_.size() / 2 || has_lacked_room_ || is_at_kept_bytes();
  }
  // A larger one might never find room in the buffer.
  [[nodiscard]] std::size_t largest_record_bytes() const {
    return buffer_.size() - least_write_bytes() - Disk::kBlockBytes;
  }

  // For the thread that writes: appending in steps, which must be over before it next writes. It
  // gets room only while the buffer is nearly empty. fill() returns where the bytes end.
  [[nodiscard]] std::optional<std::uint64_t> reserve(std::size_t size);
  std::uint64_t fill(std::uint64_t position, std::string_view bytes);

  // Returns as much of that range as fits in `buffer`, or nothing if the disk failed. Bytes that
  // are not in the log, or no longer, are arbitrary.
  [[nodiscard]] std::optional<std::string_view> read(std::uint64_t position, std::size_t size,
                                                     const DiskBuffer& buffer);

  // For one thread. Returns nothing if there was too little to write, or else whether it could.
  [[nodiscard]] std::optional<bool> write_step() { return write(least_write_bytes()); }
  Wakeup has_work;

  // For that thread, while nothing is appended.
  [[nodiscard]] bool write_all();
  // For when no other thread uses it.
  void resume_at(std::uint64_t head) { head_ = written_ = head; }

  [[nodiscard]] std::uint64_t head() const { return head_; }
  [[nodiscard]] std::uint64_t unwritten_bytes() const {
    const std::uint64_t written = written_;
    return head_ - written;
  }
  [[nodiscard]] std::uint64_t capacity() const { return capacity_; }
  [[nodiscard]] bool holds(std::uint64_t position) const { return head_ - position <= capacity_; }
  // Positions that append() gives are multiples of this.
  [[nodiscard]] std::size_t unit() const { return unit_; }
  [[nodiscard]] std::size_t buffer_bytes() const { return buffer_.size(); }

 private:
  [[nodiscard]] static std::size_t unit_for(std::uint64_t capacity);
  [[nodiscard]] std::size_t least_write_bytes() const;
  [[nodiscard]] std::optional<bool> write(std::size_t least_bytes);
  [[nodiscard]] std::size_t in_whole_units(std::size_t size) const {
    return (size + unit_ - 1) / unit_ * unit_;
  }
  [[nodiscard]] bool has_room_for(std::size_t size) const {
    return unwritten_bytes() + in_whole_units(size) <= buffer_.size();
  }
  [[nodiscard]] bool is_at_kept_bytes() const { return head_ > kept_from_ + capacity_ / 32 * 31; }
  void advance_head(std::size_t size);
  std::uint64_t copy_in(std::uint64_t position, std::string_view bytes);
  void zero(std::uint64_t from, std::uint64_t to);

  Disk& disk_;
  const std::uint64_t capacity_ = disk_.size();
  const std::size_t unit_ = unit_for(capacity_);
  const DiskBuffer buffer_;  // A ring, with the bytes from written_ to head_.

  SpinMutex mutex_;  // Guards changes to these two, and that part of the ring.
  std::atomic<std::uint64_t> head_{0};
  std::atomic<std::uint64_t> written_{0};
  std::atomic<std::uint64_t> kept_from_{0};
  std::atomic<bool> has_lacked_room_{false};  // For a record, since the last write.
};

}  // namespace cuckood::store
