#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <vector>

// What a container, or systemd, allows this process: its cgroup and those above it, in version 1 or
// 2. Nothing means no limit. Tests give a `root` with its own proc and sys.

namespace cuckood::server {

struct CgroupMemory {
  std::optional<std::uint64_t> own_limit;  // Of the process's own cgroup.
  std::optional<std::uint64_t> limit;      // The tightest. The rest needs one.
  // How much more can be charged before some limit is reached. What the kernel can take back by
  // itself, such as the page cache, counts as free.
  std::int64_t free_bytes = 0;
  std::uint64_t socket_bytes = 0;  // Only version 2 charges these.
};

// Keeps its files open, so that it works when descriptors have run out. For one thread at a time.
class MemoryCgroup {
 public:
  explicit MemoryCgroup(const std::filesystem::path& root = "/");

  // A limit that the machine cannot reach counts as none.
  [[nodiscard]] CgroupMemory read();
  [[nodiscard]] const std::vector<std::filesystem::path>& limit_files() const { return paths_; }

 private:
  struct Level {
    std::vector<std::ifstream> limits;
    std::ifstream statistics;
    bool is_version_1 = false;
  };

  std::vector<Level> levels_;  // The process's own is the last.
  std::vector<std::filesystem::path> paths_;
};

struct CgroupLimits {
  CgroupMemory memory;
  std::optional<std::uint64_t> processors;  // The CPU quota, rounded up.
};

[[nodiscard]] CgroupLimits read_cgroup_limits(const std::filesystem::path& root = "/");

}  // namespace cuckood::server
