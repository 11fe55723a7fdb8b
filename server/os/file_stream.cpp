#include "server/os/file_stream.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <system_error>

#include "server/os/log.hpp"

namespace cuckood::server {
namespace {

constexpr std::size_t kChunkBytes = 1 << 20;
constexpr off_t kWindowBytes = 4 << 20;
constexpr std::chrono::seconds kLogInterval{1};

std::size_t checked(ssize_t result) {
  if (result < 0) throw std::system_error{errno, std::generic_category()};
  return result;
}

// Network file systems and sandboxes often lack these calls.
void check_sync(int result) {
  if (errno != EINVAL && errno != ENOSYS && errno != EOPNOTSUPP && errno != ESPIPE) checked(result);
}

}  // namespace

bool is_on_tmpfs(const Descriptor& file) {
  struct statfs system{};
  return fstatfs(file.get(), &system) == 0 && system.f_type == TMPFS_MAGIC;
}

void sync_to_disk(const Descriptor& file) { check_sync(fsync(file.get())); }

FileStream::FileStream(Descriptor file, std::string_view doing)
    : file_{std::move(file)}, doing_{doing}, is_in_memory_{is_on_tmpfs(file_)} {}

std::size_t FileStream::bytes_in_memory() const {
  struct stat status{};
  return is_in_memory_ && fstat(file_.get(), &status) == 0 ? status.st_size : 0;
}

void FileStream::finish_reading() {
  moving_other_chunk_ = {};
  unread_ = {};
  std::string{}.swap(chunk_);
  std::string{}.swap(other_chunk_);
}

void FileStream::finish_other_chunk() {
  if (moving_other_chunk_.valid()) moving_other_chunk_.get();
  chunk_.swap(other_chunk_);
}

void FileStream::write(std::string_view bytes) {
  if (chunk_.size() + bytes.size() > kChunkBytes) send_chunk();
  chunk_.reserve(kChunkBytes);
  chunk_ += bytes;
}

void FileStream::send_chunk() {
  finish_other_chunk();
  chunk_.clear();
  moving_other_chunk_ = std::async([this] {
    for (std::string_view left = other_chunk_; !left.empty();)
      left.remove_prefix(advance(::write(file_.get(), left.data(), left.size()), false));
  });
}

void FileStream::sync() {
  send_chunk();
  moving_other_chunk_.get();
  sync_to_disk(file_);
}

std::size_t FileStream::read(std::span<char> into) {
  if (!moving_other_chunk_.valid()) fetch_chunk();
  std::size_t size = 0;
  while (size < into.size()) {
    if (unread_.empty()) fetch_chunk();
    if (unread_.empty()) break;
    const std::size_t copied = unread_.copy(into.data() + size, into.size() - size);
    unread_.remove_prefix(copied);
    size += copied;
  }
  return size;
}

void FileStream::fetch_chunk() {
  finish_other_chunk();
  unread_ = chunk_;
  moving_other_chunk_ = std::async([this] {
    other_chunk_.resize(kChunkBytes);
    other_chunk_.resize(advance(::read(file_.get(), other_chunk_.data(), kChunkBytes), true));
  });
}

std::string FileStream::summary() const {
  const std::chrono::duration<double> taken = Stopwatch::now() - started_;
  return fmt::format("{:.1f} MB of the file in {:.1f} s",
                     static_cast<double>(moved_.load()) / (1 << 20), taken.count());
}

std::size_t FileStream::advance(ssize_t result, bool is_reading) {
  moved_ += static_cast<off_t>(checked(result));
  // Not at the start, in case the file is someone else's or is for a newer release.
  if (is_reading && is_in_memory_ && moved_ > static_cast<off_t>(2 * kChunkBytes))
    fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, moved_);
  if (moved_ - uncached_ < 2 * kWindowBytes) return result;
  // The later window is on its way to the disk while the earlier one is waited for. An error is
  // reported only once, so it cannot be left for fsync().
  check_sync(sync_file_range(file_.get(), uncached_, 0, SYNC_FILE_RANGE_WRITE));
  check_sync(sync_file_range(file_.get(), uncached_, kWindowBytes, SYNC_FILE_RANGE_WAIT_AFTER));
  posix_fadvise(file_.get(), uncached_, kWindowBytes, POSIX_FADV_DONTNEED);
  uncached_ += kWindowBytes;
  if (Stopwatch::now() - logged_ >= kLogInterval) {
    logged_ = Stopwatch::now();
    log(Level::kInfo, "{}: {} so far", doing_, summary());
  }
  return result;
}

}  // namespace cuckood::server
