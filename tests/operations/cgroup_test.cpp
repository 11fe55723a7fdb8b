#include "server/os/cgroup.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "server/config/sizing.hpp"

namespace cuckood::server {
namespace {

namespace fs = std::filesystem;

class CgroupTest : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }

  void write(const fs::path& path, std::string_view text) const {
    fs::create_directories((root_ / path).parent_path());
    std::ofstream{root_ / path} << text << '\n';
  }

  void join_version_2(const std::string& cgroup) const {
    write("proc/self/cgroup", "0::" + cgroup);
    write("proc/self/mountinfo",
          "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
          "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate");
  }

  // Docker mounts the container's own cgroup, but lists it by the host's name for it.
  void join_version_1() const {
    write("proc/self/cgroup", "5:cpuset:/\n4:memory:/docker/ab\n2:cpu,cpuacct:/docker/ab");
    write("proc/self/mountinfo",
          "31 30 0:27 / /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
          "32 30 0:28 /docker/ab /sys/fs/cgroup/memory ro master:9 - cgroup cgroup rw,memory\n"
          "33 30 0:29 /docker/ab /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct");
    write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
  }

  [[nodiscard]] CgroupLimits limits() const { return read_cgroup_limits(root_); }

  const fs::path root_ = fs::temp_directory_path() / ("cuckood-cgroup-" + std::to_string(getpid()));
};

TEST_F(CgroupTest, SystemWithoutCgroupsHasNoLimits) {
  EXPECT_EQ(limits().memory.limit, std::nullopt);
  EXPECT_EQ(limits().processors, std::nullopt);
}

TEST_F(CgroupTest, Version2ContainerGivesItsLimits) {
  join_version_2("/");
  write("sys/fs/cgroup/memory.max", "268435456");
  write("sys/fs/cgroup/cpu.max", "250000 100000");
  EXPECT_EQ(limits().memory.limit, 256 * kMebibyte);
  EXPECT_EQ(limits().processors, 3);
}

TEST_F(CgroupTest, Version1GivesTheLimitOfAParentThatCannotBeSeen) {
  join_version_1();
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  write("sys/fs/cgroup/memory/memory.stat",
        "cache 4096\nhierarchical_memory_limit 268435456\ntotal_rss 0");
  EXPECT_EQ(limits().memory.limit, 256 * kMebibyte);
}

TEST_F(CgroupTest, Version2SaysMaxForNoLimit) {
  join_version_2("/");
  write("sys/fs/cgroup/memory.max", "max");
  write("sys/fs/cgroup/cpu.max", "max 100000");
  EXPECT_EQ(limits().memory.limit, std::nullopt);
  EXPECT_EQ(limits().processors, std::nullopt);
}

TEST_F(CgroupTest, TightestLimitOnTheWayUpWins) {
  join_version_2("/system.slice/cuckood.service");
  write("sys/fs/cgroup/system.slice/memory.max", "134217728");
  write("sys/fs/cgroup/system.slice/cpu.max", "400000 100000");
  write("sys/fs/cgroup/system.slice/cuckood.service/memory.max", "268435456");
  write("sys/fs/cgroup/system.slice/cuckood.service/cpu.max", "50000 100000");
  write("sys/fs/cgroup/system.slice/other.service/memory.max", "1048576");
  EXPECT_EQ(limits().memory.limit, 128 * kMebibyte);
  EXPECT_EQ(limits().processors, 1);
}

TEST_F(CgroupTest, ThrottlingThresholdCountsAsALimit) {
  join_version_2("/");
  write("sys/fs/cgroup/memory.max", "268435456");
  write("sys/fs/cgroup/memory.high", "134217728");
  EXPECT_EQ(limits().memory.limit, 128 * kMebibyte);
}

TEST_F(CgroupTest, Version1ContainerGivesItsLimits) {
  join_version_1();
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "268435456");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000");
  EXPECT_EQ(limits().memory.limit, 256 * kMebibyte);
  EXPECT_EQ(limits().processors, 2);
}

TEST_F(CgroupTest, Version1SaysAHugeNumberOrMinusOneForNoLimit) {
  join_version_1();
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(limits().memory.limit, std::nullopt);
  EXPECT_EQ(limits().processors, std::nullopt);
}

TEST_F(CgroupTest, AParentsLimitIsACeilingButNotTheCgroupsOwn) {
  join_version_2("/pods/one");
  write("sys/fs/cgroup/pods/memory.max", "1073741824");
  write("sys/fs/cgroup/pods/one/memory.max", "max");
  EXPECT_EQ(limits().memory.limit, 1024 * kMebibyte);
  EXPECT_EQ(limits().memory.own_limit, std::nullopt);
}

TEST_F(CgroupTest, WhatIsFreeLeavesOutThePageCacheAndFollowsTheFullestLevel) {
  join_version_2("/pod/one");
  write("sys/fs/cgroup/pod/memory.max", "200000");
  write("sys/fs/cgroup/pod/memory.stat", "anon 50000");
  write("sys/fs/cgroup/pod/one/memory.max", "100000");
  write("sys/fs/cgroup/pod/one/memory.stat",
        "anon 10000\nfile 80000\nkernel 9000\npagetables 200\nsock 3000\nshmem 40\n"
        "slab_reclaimable 7000\nslab_unreclaimable 5");
  MemoryCgroup cgroup{root_};
  EXPECT_EQ(cgroup.read().free_bytes, 100'000 - 13'245);
  EXPECT_EQ(cgroup.read().socket_bytes, 3000);
  write("sys/fs/cgroup/pod/memory.stat", "anon 190000");
  EXPECT_EQ(cgroup.read().free_bytes, 10'000);
  write("sys/fs/cgroup/pod/one/memory.max", "13000");
  EXPECT_EQ(cgroup.read().free_bytes, -245);
}

TEST(AutomaticMemory, TakesALargerShareOfLargerLimits) {
  double last_share = 0.6;
  for (std::uint64_t limit = 64 * kMebibyte; limit <= std::uint64_t{1} << 40; limit *= 2) {
    const double share =
        static_cast<double>(automatic_memory_bytes(limit)) / static_cast<double>(limit);
    EXPECT_GT(share, last_share) << limit;
    EXPECT_LT(share, 1);
    last_share = share;
  }
}

TEST(AutomaticMemory, NeverGoesBelowTheSmallestCache) {
  EXPECT_EQ(automatic_memory_bytes(8 * kMebibyte), kMinMemoryBytes);
}

TEST(Overhead, ManyWorkersBesideFeaturesArePaidFromTheLimit) {
  EXPECT_EQ(bytes_past_overhead(64 * kMebibyte, 64, 0), 0);
  EXPECT_EQ(bytes_past_overhead(64 * kMebibyte, 2, 1), 3 * kMebibyte / 4);
  EXPECT_EQ(bytes_past_overhead(64 * kMebibyte, 16, 2), 8 * kMebibyte);
  EXPECT_EQ(bytes_past_overhead(16 * kMebibyte, 16, 2), 2 * kMebibyte);
}

TEST(DefaultWorkers, OnlyALargeCacheGetsMoreThanSixteen) {
  EXPECT_EQ(most_default_workers(64 * kMebibyte), 16);
  EXPECT_EQ(most_default_workers(2048 * kMebibyte), 32);
  EXPECT_EQ(most_default_workers(65'536 * kMebibyte), 64);
}

}  // namespace
}  // namespace cuckood::server
