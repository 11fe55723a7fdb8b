#include "store/flash/log.hpp"

#include <algorithm>
#include <cstring>

#include "store/flash/entry.hpp"

namespace cuckood::store {
namespace {

constexpr std::size_t kMostBytesPerWrite = 1 << 20;

std::uint64_t start_of_block(std::uint64_t position) {
  return position - position % Disk::kBlockBytes;
}
std::uint64_t end_of_block(std::uint64_t position) {
  return start_of_block(position + Disk::kBlockBytes - 1);
}

// Calls use(offset in the ring, offset in the range, size) for the range's one or two pieces.
template <class Use>
void around_ring(std::uint64_t ring_bytes, std::uint64_t from, std::uint64_t to, Use use) {
  for (std::uint64_t at = from, size = 0; at < to; at += size) {
    size = std::min(to - at, ring_bytes - at % ring_bytes);
    use(at % ring_bytes, at - from, size);
  }
}

}  // namespace

// An entry's place must tell four laps of the log apart, to leave time for sweeping.
std::size_t FlashLog::unit_for(std::uint64_t capacity) {
  return std::max<std::size_t>(std::bit_ceil(capacity) >> (FlashEntry::kPlaceBits - 2), 4);
}

std::size_t FlashLog::least_write_bytes() const {
  return std::clamp<std::size_t>(buffer_.size() / 16, Disk::kBlockBytes, 256 * 1024);
}

std::uint64_t FlashLog::copy_in(std::uint64_t position, std::string_view bytes) {
  around_ring(buffer_.size(), position, position + bytes.size(),
              [&](auto at, auto done, auto size) { bytes.copy(buffer_.data() + at, size, done); });
  return position + bytes.size();
}

void FlashLog::zero(std::uint64_t from, std::uint64_t to) {
  around_ring(buffer_.size(), from, to,
              [&](auto at, auto, auto size) { std::memset(buffer_.data() + at, 0, size); });
}

void FlashLog::advance_head(std::size_t size) {
  zero(head_ + size, head_ + in_whole_units(size));
  head_ = head_ + in_whole_units(size);
}

std::optional<std::uint64_t> FlashLog::reserve(std::size_t size) {
  const std::scoped_lock lock{mutex_};
  if (unwritten_bytes() > buffer_.size() / 4 || !has_room_for(size)) return std::nullopt;
  const std::uint64_t start = head_;
  advance_head(size);
  return start;
}

std::uint64_t FlashLog::fill(std::uint64_t position, std::string_view bytes) {
  const std::scoped_lock lock{mutex_};
  return copy_in(position, bytes);
}

std::optional<std::string_view> FlashLog::read(std::uint64_t position, std::size_t size,
                                               const DiskBuffer& buffer) {
  const std::uint64_t start = start_of_block(position);
  const std::uint64_t end = std::min(end_of_block(position + size), start + buffer.size());
  std::uint64_t end_on_disk = end;
  if (end > written_) {
    const std::scoped_lock lock{mutex_};
    end_on_disk = std::clamp(written_.load(), start, end);
    char* const into = buffer.data() + (end_on_disk - start);
    around_ring(buffer_.size(), end_on_disk, std::min(end, head_.load()),
                [&](auto at, auto done, auto bytes) {
                  std::memcpy(into + done, buffer_.data() + at, bytes);
                });
  }
  bool is_read = true;
  around_ring(capacity_, start, end_on_disk, [&](auto at, auto done, auto bytes) {
    is_read = is_read && disk_.read(at, {buffer.data() + done, bytes});
  });
  if (!is_read) return std::nullopt;
  return std::string_view{buffer.data(), end - start}.substr(position - start, size);
}

std::optional<bool> FlashLog::write(std::size_t least_bytes) {
  const std::uint64_t start = written_;
  const std::uint64_t ready = start_of_block(head_) - start;
  if (ready < start_of_block(least_bytes)) return std::nullopt;
  const std::size_t in_buffer = start % buffer_.size();
  const std::uint64_t on_disk = start % capacity_;
  const std::size_t size =
      std::min({ready, kMostBytesPerWrite, buffer_.size() - in_buffer, capacity_ - on_disk});
  // What a failed write leaves there fails its checksum.
  const bool is_written = disk_.write(on_disk, {buffer_.data() + in_buffer, size});
  const std::scoped_lock lock{mutex_};
  written_ = start + size;
  has_lacked_room_ = false;
  return is_written;
}

bool FlashLog::write_all() {
  std::unique_lock lock{mutex_};
  zero(head_, end_of_block(head_));
  head_ = end_of_block(head_);
  lock.unlock();
  bool is_written = true;
  while (const auto outcome = write(Disk::kBlockBytes)) is_written = is_written && *outcome;
  return is_written;
}

}  // namespace cuckood::store
