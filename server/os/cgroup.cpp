#include "server/os/cgroup.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace cuckood::server {
namespace {

using Path = std::filesystem::path;
using Limit = std::optional<std::uint64_t>;

struct Mount {
  Path top;  // The cgroup that is seen at `point`.
  Path point;
  std::string type;
  std::string options;
};

bool lists(const std::string& between_commas, const std::string& name) {
  return ("," + between_commas + ",").find("," + name + ",") != std::string::npos;
}

// The format is in proc(5).
std::vector<Mount> read_mounts(const Path& root) {
  std::vector<Mount> mounts;
  std::ifstream file{root / "proc/self/mountinfo"};
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields{line};
    std::string skipped;
    Mount& mount = mounts.emplace_back();
    fields >> skipped >> skipped >> skipped >> mount.top >> mount.point;
    while (fields >> skipped && skipped != "-") {
    }
    fields >> mount.type >> skipped >> mount.options;
  }
  return mounts;
}

// Version 1 has a hierarchy for each controller. Version 2 has one for all, which has no name.
Path own_cgroup(const Path& root, const std::string& hierarchy) {
  std::ifstream file{root / "proc/self/cgroup"};
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(file, number, ':') && std::getline(file, controllers, ':') &&
         std::getline(file, path)) {
    if (lists(controllers, hierarchy)) return path;
  }
  return {};
}

// The directories of the process's cgroup and of those above it, as far as they can be seen.
std::vector<Path> directories_of(const Path& root, const std::string& controller) {
  std::vector<Path> directories;
  for (const Mount& mount : read_mounts(root)) {
    const bool is_unified = mount.type == "cgroup2";
    if (!is_unified && !(mount.type == "cgroup" && lists(mount.options, controller))) continue;
    directories.push_back(root / mount.point.relative_path());
    const Path own = own_cgroup(root, is_unified ? "" : controller);
    for (const Path& step : own.lexically_relative(mount.top)) {
      if (step == ".." || step == ".") break;
      directories.push_back(directories.back() / step);
    }
  }
  return directories;
}

// "max", -1 and a missing file all mean that there is none.
Limit read_limit(std::istream& file, int field = 0) {
  file.clear();
  file.seekg(0);
  std::int64_t number = 0;
  for (int each = 0; each <= field; ++each) file >> number;
  return file && number > 0 ? Limit{number} : std::nullopt;
}

Limit read_limit(const Path& path, int field = 0) {
  std::ifstream file{path};
  return read_limit(file, field);
}

struct Statistics {
  std::uint64_t held_bytes = 0;  // Which the kernel cannot take back.
  std::uint64_t socket_bytes = 0;
  // Version 1 gives the tightest limit here even if it was set on a parent that we cannot see.
  Limit inherited_limit;
};

// The plain figure of usage would not do. It includes the page cache, and huge pages of which only
// a part is still in use. Version 1 cannot tell the kernel's own memory from its caches of files'
// names, so that is left out.
Statistics read_statistics(std::istream& file, bool is_version_1) {
  static const std::vector<std::string_view> held_in_version_1{"total_rss", "total_shmem"};
  static const std::vector<std::string_view> held_in_version_2{
      "anon",   "shmem",   "sock", "kernel_stack", "pagetables", "slab_unreclaimable",
      "percpu", "vmalloc", "zswap"};
  file.clear();
  file.seekg(0);
  Statistics found;
  std::string name;
  for (std::uint64_t number = 0; file >> name >> number;) {
    if (std::ranges::count(is_version_1 ? held_in_version_1 : held_in_version_2, name) != 0)
      found.held_bytes += number;
    if (name == "sock") found.socket_bytes = number;
    if (name == "hierarchical_memory_limit") found.inherited_limit = number;
  }
  return found;
}

Limit processors_in(Limit quota, Limit period) {
  return quota && period ? Limit{(*quota + *period - 1) / *period} : std::nullopt;
}

void tighten(Limit& limit, Limit other) {
  if (other) limit = std::min(limit.value_or(*other), *other);
}

}  // namespace

MemoryCgroup::MemoryCgroup(const Path& root) {
  for (const Path& directory : directories_of(root, "memory")) {
    Level level;
    // Past memory.high the process is not killed, but it is slowed to a crawl.
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      if (std::ifstream file{directory / name}; file) {
        level.limits.push_back(std::move(file));
        paths_.push_back(directory / name);
      }
    }
    if (level.limits.empty()) continue;
    level.statistics.open(directory / "memory.stat");
    level.is_version_1 = paths_.back().filename() == "memory.limit_in_bytes";
    levels_.push_back(std::move(level));
  }
}

CgroupMemory MemoryCgroup::read() {
  static const std::uint64_t installed_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const auto if_reachable = [](Limit limit) { return limit < installed_bytes ? limit : Limit{}; };
  CgroupMemory memory{.free_bytes = INT64_MAX};
  for (Level& level : levels_) {
    Limit limit;
    for (std::ifstream& file : level.limits) tighten(limit, if_reachable(read_limit(file)));
    memory.own_limit = limit;
    const bool is_own = &level == &levels_.back();
    if (!limit && !is_own) continue;
    const Statistics statistics = read_statistics(level.statistics, level.is_version_1);
    if (is_own) memory.socket_bytes = statistics.socket_bytes;
    tighten(limit, if_reachable(statistics.inherited_limit));
    if (!limit) continue;
    tighten(memory.limit, limit);
    memory.free_bytes =
        std::min(memory.free_bytes, static_cast<std::int64_t>(*limit - statistics.held_bytes));
  }
  return memory;
}

CgroupLimits read_cgroup_limits(const Path& root) {
  CgroupLimits limits{MemoryCgroup{root}.read()};

  for (const Path& directory : directories_of(root, "cpu")) {
    tighten(limits.processors,
            processors_in(read_limit(directory / "cpu.max"), read_limit(directory / "cpu.max", 1)));
    tighten(limits.processors, processors_in(read_limit(directory / "cpu.cfs_quota_us"),
                                             read_limit(directory / "cpu.cfs_period_us")));
  }
  return limits;
}

}  // namespace cuckood::server
