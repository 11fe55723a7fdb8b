#include "server/os/file_stream.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <system_error>

#include "server/os/log.hpp"

namespace cuckood::server {
namespace {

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

bool is_on_tmpfs(const Descriptor& file) {
  struct statfs system{};
  return fstatfs(file.get(), &system) == 0 && system.f_type == TMPFS_MAGIC;
}

}  // namespace

void sync_to_disk(const Descriptor& file) { check_sync(fsync(file.get())); }

FileStream::FileStream(Descriptor file, std::string_view doing)
    : file_{std::move(file)}, doing_{doing}, is_in_memory_{is_on_tmpfs(file_)} {}

void FileStream::write(std::string_view bytes) {
  while (!bytes.empty())
    bytes.remove_prefix(advance(::write(file_.get(), bytes.data(), bytes.size()), false));
}

std::size_t FileStream::read(std::span<char> into) {
  std::size_t size = 0;
  for (std::size_t more = 1; more != 0 && size < into.size(); size += more) {
    more = advance(::read(file_.get(), into.data() + size, into.size() - size), true);
  }
  return size;
}

std::string FileStream::summary() const {
  const std::chrono::duration<double> taken = Stopwatch::now() - started_;
  return fmt::format("{:.1f} MB of the file in {:.1f} s", static_cast<double>(moved_) / (1 << 20),
                     taken.count());
}

std::size_t FileStream::advance(ssize_t result, bool is_reading) {
  moved_ += static_cast<off_t>(checked(result));
  if (moved_ - uncached_ < 2 * kWindowBytes) return result;
  // The later window is on its way to the disk while the earlier one is waited for. An error is
  // reported only once, so it cannot be left for fsync().
  check_sync(sync_file_range(file_.get(), uncached_, 0, SYNC_FILE_RANGE_WRITE));
  check_sync(sync_file_range(file_.get(), uncached_, kWindowBytes, SYNC_FILE_RANGE_WAIT_AFTER));
  posix_fadvise(file_.get(), uncached_, kWindowBytes, POSIX_FADV_DONTNEED);
  if (is_reading && is_in_memory_)
    fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, uncached_, kWindowBytes);
  uncached_ += kWindowBytes;
  if (Stopwatch::now() - logged_ >= kLogInterval) {
    logged_ = Stopwatch::now();
    log(Level::kInfo, "{}: {} so far", doing_, summary());
  }
  return result;
}

}  // namespace cuckood::server
