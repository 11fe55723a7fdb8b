#include "server/app/snapshot_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <thread>

#include "server/os/file_stream.hpp"
#include "server/os/log.hpp"
#include "server/os/process.hpp"
#include "server/os/start_error.hpp"
#include "store/store.hpp"

namespace cuckood::server {
namespace {

namespace snapshot = store::snapshot;
using Stopwatch = std::chrono::steady_clock;

struct flock lock_for(std::string_view name, short type) {
  const auto byte = static_cast<off_t>(store::hash_of(name, 0) >> 2);
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

// A link is followed even to a file that is not there, as ours is not while the server runs.
std::filesystem::path without_link(std::filesystem::path path) {
  constexpr int kMaxLinks = 8;
  for (int links = 0; links < kMaxLinks; ++links) {
    std::error_code not_a_link;
    const std::filesystem::path target = read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

// A small cache loads in no time, and has no memory to spare for batches. One thread reads the
// file, and it cannot keep more than a few others busy.
std::size_t loading_threads(const store::Store& store) {
  constexpr std::size_t kBytesPerThread = std::size_t{256} << 20;
  constexpr std::size_t kMostThreads = 4;
  return std::clamp<std::size_t>(store.limit_bytes() / kBytesPerThread, 1,
                                 std::min(usable_processors(), kMostThreads));
}

}  // namespace

SnapshotFile::SnapshotFile(const std::string& path, bool is_predecessors)
    : path_{fmt::format("{:?}", path)} {
  const std::filesystem::path file = without_link(std::filesystem::absolute(path));
  name_ = file.filename();
  saving_name_ = name_ + ".saving";
  loading_name_ = name_ + ".loading";
  try {
    folder_ = Descriptor{open(file.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (folder_.get() < 0) throw std::system_error{errno, std::generic_category()};
    if (const auto status = symlink_status(file);
        std::filesystem::exists(status) && !is_regular_file(status)) {
      throw StartError{fmt::format("-e {} is not a plain file", path_)};
    }
    is_predecessors ? lock(name_) : claim_name();
    static_cast<void>(create_draft());
    unlinkat(folder_.get(), saving_name_.c_str(), 0);
  } catch (const std::system_error& error) {
    throw StartError{fmt::format("-e {} cannot be written: {}", path_, error.code().message())};
  }
}

// A lock on one byte of the folder stands for a name, so there is no lock file to leave behind. A
// folder takes only shared locks, so we take ours and then look for another.
void SnapshotFile::lock(const std::string& name) const {
  struct flock lock = lock_for(name, F_RDLCK);
  fcntl(folder_.get(), F_OFD_SETLK, &lock);
}

bool SnapshotFile::is_locked_by_another(const std::string& name) const {
  struct flock lock = lock_for(name, F_WRLCK);
  return fcntl(folder_.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

// If two servers shared a file, one could load what the other had since replaced.
void SnapshotFile::claim_name() const {
  lock(name_);
  if (!is_locked_by_another(name_)) return;
  log(Level::kInfo, "waiting for the cuckood that has {} to stop", path_);
  // One that was just told to stop sends its last replies before it starts to save.
  const auto give_up_at = Stopwatch::now() + std::chrono::seconds{4};
  while (true) {
    const bool is_stopping = Stopwatch::now() < give_up_at || is_locked_by_another(saving_name_);
    if (!is_locked_by_another(name_)) return;
    if (!is_stopping) break;
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
  }
  throw StartError{fmt::format("-e {} belongs to another cuckood, which is still running", path_)};
}

Descriptor SnapshotFile::create_draft() const {
  unlinkat(folder_.get(), saving_name_.c_str(), 0);  // Left by a server that was killed.
  Descriptor draft{openat(folder_.get(), saving_name_.c_str(),
                          O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR)};
  if (draft.get() < 0) throw std::system_error{errno, std::generic_category()};
  return draft;
}

bool SnapshotFile::exists(const std::string& name) const {
  return faccessat(folder_.get(), name.c_str(), F_OK, 0) == 0;
}

void SnapshotFile::move(const std::string& from, const std::string& to) const {
  if (renameat(folder_.get(), from.c_str(), folder_.get(), to.c_str()) != 0) {
    throw std::system_error{errno, std::generic_category()};
  }
  sync_to_disk(folder_);
}

void SnapshotFile::set_aside(const std::string& name, std::string_view why) const {
  std::string aside = name_ + ".unusable";
  for (int number = 2; exists(aside); ++number)
    aside = fmt::format("{}.unusable-{}", name_, number);
  move(name, aside);
  log(Level::kWarning, "the snapshot {} {}; it has been renamed to {:?}", path_, why, aside);
}

void SnapshotFile::load_and_remove(store::Store& store, MemoryLimit& memory) const try {
  // Trying it again could end the same way, for ever.
  if (exists(loading_name_)) set_aside(loading_name_, "was being loaded when a server died");
  if (!exists(name_)) return log(Level::kInfo, "there is no snapshot {} yet", path_);

  move(name_, loading_name_);
  log(Level::kInfo, "loading the snapshot {}", path_);
  const bool may_wipe = faccessat(folder_.get(), loading_name_.c_str(), W_OK, 0) == 0;
  Descriptor file{
      openat(folder_.get(), loading_name_.c_str(), (may_wipe ? O_RDWR : O_RDONLY) | O_CLOEXEC)};
  if (file.get() < 0)
    return set_aside(loading_name_, fmt::format("cannot be read: {}", std::strerror(errno)));
  FileStream stream{std::move(file), "loading"};
  const auto read = [&](std::span<char> into) {
    memory.spend(4 * into.size());  // Values may be expanded.
    try {
      return stream.read(into);
    } catch (const std::system_error& error) {
      throw snapshot::Unusable{"cannot be read: " + error.code().message()};
    }
  };
  memory.begin_loading(stream.bytes_in_memory());
  const snapshot::Loaded loaded = store.load(read, loading_threads(store));
  stream.finish_reading();
  memory.end_loading();
  memory.follow();

  if (loaded.fault) {
    set_aside(loading_name_, *loaded.fault);
  } else {
    unlinkat(folder_.get(), loading_name_.c_str(), 0);
  }
  if (loaded.lost_disk) {
    log(Level::kWarning,
        "the items that were on disk are left out, since -o ext_path does not name "
        "the files as they were when the snapshot was saved");
  }
  const store::Stats stats = store.stats(store.now());
  if (stats.items_only_on_disk != 0)
    log(Level::kInfo, "{} items are on disk", stats.items_only_on_disk);
  const std::size_t kept = stats["curr_items"] + stats.items_only_on_disk;
  const std::size_t left_out = loaded.read - loaded.expired - kept;
  log(left_out != 0 && !store.config().evicts ? Level::kWarning : Level::kInfo,
      "loaded {} items from {}; left out {} that had expired and {} that did not fit", kept,
      stream.summary(), loaded.expired, left_out);
} catch (const std::system_error& error) {
  throw StartError{fmt::format("-e {} cannot be renamed: {}", path_, error.code().message())};
}

void SnapshotFile::discard() const {
  if (unlinkat(folder_.get(), name_.c_str(), 0) != 0) return;
  fsync(folder_.get());
  log(Level::kInfo, "removed the snapshot {}, which is older than the other server's items", path_);
}

void SnapshotFile::save(store::Store& store) const try {
  lock(saving_name_);
  log(Level::kInfo, "saving the snapshot {}", path_);
  FileStream stream{create_draft(), "saving"};
  const std::size_t items =
      store.save([&](std::string_view bytes) { stream.write(bytes); },
                 stream.is_in_memory() ? snapshot::Items::kFreed : snapshot::Items::kKept);
  stream.sync();
  move(saving_name_, name_);
  log(Level::kInfo, "saved {} items as {}", items, stream.summary());
} catch (const std::system_error& error) {
  unlinkat(folder_.get(), saving_name_.c_str(), 0);
  throw std::system_error{error.code(), "cannot save the snapshot " + path_};
}

}  // namespace cuckood::server
