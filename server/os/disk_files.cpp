#include "server/os/disk_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <functional>
#include <system_error>

#include "server/os/file_stream.hpp"
#include "server/os/log.hpp"
#include "server/os/process.hpp"
#include "server/os/start_error.hpp"
#include "store/base/key.hpp"

namespace cuckood::server {
namespace {

struct alignas(store::Disk::kBlockBytes) SealBlock {
  std::array<char, 16> magic{"cuckood flash 1"};
  std::uint64_t seal = 0;
  std::array<char, store::Disk::kBlockBytes - 24> zeroes{};
};

bool write_seal(const Descriptor& file, std::uint64_t seal) {
  const SealBlock block{.seal = seal};
  return pwrite(file.get(), &block, sizeof block, 0) == sizeof block && fdatasync(file.get()) == 0;
}

constexpr std::uint64_t kMebi = 1 << 20;

std::uint64_t bytes_allocated(const struct stat& status) { return status.st_blocks * 512; }

std::string last_error() { return std::generic_category().message(errno); }

void require(bool is_so, std::string_view file, std::string_view otherwise) {
  if (!is_so) throw StartError{fmt::format("-o ext_path {} {}", file, otherwise)};
}

void require_call(bool has_worked, std::string_view file, std::string_view otherwise) {
  if (!has_worked) require(false, file, fmt::format("{}: {}", otherwise, last_error()));
}

bool is_file(const std::string& path, const Descriptor& opened) {
  struct stat named{};
  struct stat held{};
  return stat(path.c_str(), &named) == 0 && fstat(opened.get(), &held) == 0 &&
         named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

std::string draft_of(const std::string& path) { return path + ".new"; }

}  // namespace

DiskFiles::DiskFiles(const std::vector<DiskFile>& files, std::uint64_t memory_bytes,
                     std::span<const Descriptor> inherited,
                     std::span<const std::uint64_t> bytes_asked)
    : is_shared_{std::ranges::equal(files, inherited, is_file, &DiskFile::path) &&
                 std::ranges::equal(files, bytes_asked, {}, &DiskFile::bytes)} {
  if (is_shared_) {
    share(files, inherited);
    return;
  }
  // In stages, so that a mistake in one file does not cost the items in the others.
  try {
    for (DiskFile file : files) {
      if (std::ranges::any_of(inherited, std::bind_front(is_file, file.path))) {
        file.path = draft_of(to_replace_.emplace_back(full_path(file.path)));
        unlink(file.path.c_str());  // Left by a successor that was killed.
      }
      add(file);
    }
    fit_in_memory(memory_bytes);
    for (Open& file : files_) fit_in_file_system(file);
    allocate();
  } catch (const StartError&) {
    put_back();
    throw;
  }
  for (const Open& file : files_) {
    require_call(write_seal(file.descriptor, 0), file.name, "cannot be written");
    if (fcntl(file.descriptor.get(), F_SETFL, O_DIRECT) == 0) continue;
    log(Level::kWarning, "-o ext_path {} has no direct I/O, so it will use the page cache",
        file.name);
  }
}

DiskFiles::~DiskFiles() {
  for (const std::string& path : to_replace_) unlink(draft_of(path).c_str());
}

void DiskFiles::share(const std::vector<DiskFile>& files, std::span<const Descriptor> inherited) {
  for (const Descriptor& descriptor : inherited) {
    Open file{fmt::format("{:?}", files[files_.size()].path), descriptor.copy()};
    require_call(fstat(file.descriptor.get(), &file.found) == 0, file.name, "cannot be taken over");
    file.bytes = file.found.st_size;
    file.start = size_;
    file.size = file.bytes - kBlockBytes;
    size_ += file.size;
    files_.push_back(std::move(file));
  }
}

void DiskFiles::replace_inherited() {
  for (; !to_replace_.empty(); to_replace_.pop_back()) {
    const std::string& path = to_replace_.back();
    require_call(rename(draft_of(path).c_str(), path.c_str()) == 0, fmt::format("{:?}", path),
                 "cannot be replaced");
  }
}

std::vector<Descriptor> DiskFiles::copy_descriptors() const {
  std::vector<Descriptor> copies;
  copies.reserve(files_.size());
  for (const Open& file : files_) copies.push_back(file.descriptor.copy());
  return copies;
}

void DiskFiles::add(const DiskFile& file) {
  const std::string name = fmt::format("{:?}", file.path);
  std::error_code ignored;
  const bool is_new = !std::filesystem::exists(std::filesystem::symlink_status(file.path, ignored));
  Descriptor opened{open(file.path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)};
  const int number = opened.get();
  struct stat status{};
  require_call(number >= 0 && fstat(number, &status) == 0, name, "cannot be written");
  require(S_ISREG(status.st_mode), name, "is not a plain file");
  require(flock(number, LOCK_EX | LOCK_NB) == 0, name,
          "is in use by another server, or is named twice");
  require_call((status.st_mode & 07777) == 0600 || fchmod(number, 0600) == 0, name,
               "cannot be made private");

  SealBlock found;
  if (pread(number, &found, sizeof found, 0) != sizeof found) found.seal = 0;
  files_.push_back({name, std::move(opened), is_new ? file.path : "", status, found.seal,
                    file.bytes / kBlockBytes * kBlockBytes});
}

void DiskFiles::fit_in_memory(std::uint64_t memory_bytes) {
  std::uint64_t asked = 0;
  for (const Open& file : files_) asked += is_on_tmpfs(file.descriptor) ? file.bytes : 0;
  for (Open& file : files_) {
    if (!is_on_tmpfs(file.descriptor)) continue;
    if (asked > memory_bytes) {
      const double share = static_cast<double>(memory_bytes) / static_cast<double>(asked);
      file.bytes =
          static_cast<std::uint64_t>(static_cast<double>(file.bytes) * share) / kMebi * kMebi;
      require(file.bytes != 0, file.name, "is on a tmpfs, and the container has no room for it");
    }
    log(asked > memory_bytes ? Level::kWarning : Level::kInfo,
        "-o ext_path {} is on a tmpfs, so it takes {} MB of memory{}", file.name,
        file.bytes / kMebi,
        asked > memory_bytes ? ", which is all that the container has room for" : "");
  }
}

// Asking for too much would fill the file system before it failed.
void DiskFiles::fit_in_file_system(Open& file) {
  struct statvfs system{};
  require_call(fstatvfs(file.descriptor.get(), &system) == 0, file.name, "cannot be measured");
  std::uint64_t room = system.f_bavail * system.f_frsize;
  std::uint64_t needed = 0;
  for (const Open& each : files_) {
    if (each.found.st_dev != file.found.st_dev) continue;
    // One that is to shrink does so only after the others have grown.
    room += std::min(bytes_allocated(each.found), each.bytes);
    needed += each.bytes;
  }
  if (needed <= room) return;
  // Charts ask for nine tenths of a volume, which can be more than its file system leaves. The size
  // must be the same at each start, or the items would be lost.
  const auto is_nearly_all = [&](std::uint64_t bytes) { return bytes >= needed / 8 * 7; };
  const auto earlier = static_cast<std::uint64_t>(file.found.st_size);
  const std::uint64_t fitting =
      is_nearly_all(earlier) && earlier <= room ? earlier : (room - room / 64) / kMebi * kMebi;
  const bool is_alone = needed == file.bytes;
  require(is_alone && is_nearly_all(fitting), file.name,
          fmt::format("needs {} MB{}, and its file system has room for {} MB", needed / kMebi,
                      is_alone ? "" : " with the files beside it", room / kMebi));
  log(Level::kWarning, "-o ext_path {} has {} MB, since its file system has no room for {} MB",
      file.name, fitting / kMebi, needed / kMebi);
  file.bytes = fitting / kBlockBytes * kBlockBytes;
}

void DiskFiles::allocate() {
  // Some file systems cannot reserve room.
  for (const Open& file : files_) {
    require_call(fallocate(file.descriptor.get(), 0, 0, static_cast<off_t>(file.bytes)) == 0 ||
                     errno == EOPNOTSUPP,
                 file.name, "cannot be given its size");
  }
  for (Open& file : files_) {
    require_call(ftruncate(file.descriptor.get(), static_cast<off_t>(file.bytes)) == 0, file.name,
                 "cannot be given its size");
    file.start = size_;
    file.size = file.bytes - kBlockBytes;
    size_ += file.size;
  }
}

void DiskFiles::put_back() {
  for (const Open& file : files_) {
    if (!file.path_if_new.empty()) unlink(file.path_if_new.c_str());
    std::ignore = ftruncate(file.descriptor.get(), file.found.st_size);
  }
}

template <class Move>
bool DiskFiles::transfer(std::string_view verb, std::uint64_t offset, std::size_t size, Move move) {
  for (std::size_t done = 0; done < size;) {
    const Open& file = *--std::ranges::upper_bound(files_, offset + done, {}, &Open::start);
    const std::uint64_t within = offset + done - file.start;
    const std::size_t part = std::min(size - done, file.size - within);
    const ssize_t moved =
        move(file.descriptor.get(), static_cast<off_t>(kBlockBytes + within), done, part);
    if (moved != static_cast<ssize_t>(part)) {
      const std::string why = moved < 0 ? last_error() : "it ended early";
      if (may_warn()) log(Level::kWarning, "cannot {} {}: {}", verb, file.name, why);
      return false;
    }
    done += part;
  }
  return true;
}

bool DiskFiles::read(std::uint64_t offset, std::span<char> into) {
  return transfer("read", offset, into.size(), [&](int file, off_t at, auto done, auto size) {
    return pread(file, &into[done], size, at);
  });
}

bool DiskFiles::write(std::uint64_t offset, std::span<const char> bytes) {
  return transfer("write", offset, bytes.size(), [&](int file, off_t at, auto done, auto size) {
    return pwrite(file, &bytes[done], size, at);
  });
}

// It also differs if the files are given in another order or size.
std::uint64_t DiskFiles::seal_of(const Open& file, std::uint64_t token) const {
  return store::hash_of(fmt::format("{} {} {}", file.start, file.size, size_), token) | 1;
}

bool DiskFiles::seal(std::uint64_t token) {
  return std::ranges::all_of(files_, [&](const Open& file) {
    if (fdatasync(file.descriptor.get()) == 0 && write_seal(file.descriptor, seal_of(file, token)))
      return true;
    const std::string why = last_error();
    log(Level::kWarning, "cannot keep the items in {}: {}", file.name, why);
    return false;
  });
}

bool DiskFiles::was_sealed_with(std::uint64_t token) const {
  return std::ranges::all_of(
      files_, [&](const Open& file) { return file.found_seal == seal_of(file, token); });
}

bool DiskFiles::may_warn() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  const std::int64_t second = std::chrono::floor<std::chrono::seconds>(now).count();
  return last_warning_second_.exchange(second) != second;
}

void DiskFiles::report(Gravity gravity, std::string_view trouble) {
  if (gravity == Gravity::kWarning && !may_warn()) return;
  log(gravity == Gravity::kError ? Level::kError : Level::kWarning, "the disk of -o ext_path {}",
      trouble);
}

}  // namespace cuckood::server
