#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace cuckood::server {

// What a container, or systemd, allows this process. Nothing means no limit.
struct CgroupLimits {
  std::optional<std::uint64_t> memory_bytes;
  std::optional<std::uint64_t> processors;  // The CPU quota, rounded up.
};

// The tightest limits on the process's cgroup and on those above it, in version 1 or 2. A memory
// limit that the machine cannot reach counts as none. Tests give a `root` with its own proc and
// sys.
[[nodiscard]] CgroupLimits read_cgroup_limits(const std::filesystem::path& root = "/");

}  // namespace cuckood::server
