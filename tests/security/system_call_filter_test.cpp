#include "server/os/system_call_filter.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <functional>
#include <future>

namespace cuckood::server {
namespace {

// A filter cannot be taken off again, so each call is made in a process of its own. Its thread is
// older than the filter. `call` returns -1 if it fails.
void expect_error(int error, SystemNeeds needs, const std::function<long()>& call) {
  const auto call_under_filter = [&] {
    std::promise<void> filtered;
    auto outcome = std::async(std::launch::async, [&] {
      filtered.get_future().wait();
      return call() == -1 ? errno : 0;
    });
    filter_system_calls(needs);
    filtered.set_value();
    _exit(outcome.get());
  };
  EXPECT_EXIT(call_under_filter(), testing::ExitedWithCode(error), "");
}

constexpr SystemNeeds kEveryNeed{.creates_files = true, .logs_to_syslog = true};

TEST(SystemCallFilter, RefusesNewProgramsAndCode) {
  expect_error(EPERM, kEveryNeed, [] { return execl("/bin/true", "true", nullptr); });
  expect_error(EPERM, kEveryNeed, [] {
    return mmap(nullptr, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED ? -1 : 0;
  });
}

TEST(SystemCallFilter, AllowsOnlySyslogItsSocket) {
  expect_error(EPERM, kEveryNeed, [] { return socket(AF_INET, SOCK_STREAM, 0); });
  expect_error(EPERM, {}, [] { return socket(AF_UNIX, SOCK_DGRAM, 0); });
  expect_error(ENOENT, {.logs_to_syslog = true}, [] {
    const sockaddr nobody{AF_UNIX, "/absent/log"};
    return connect(socket(AF_UNIX, SOCK_DGRAM, 0), &nobody, sizeof nobody);
  });
}

TEST(SystemCallFilter, AllowsReadingAndNewThreads) {
  expect_error(0, {}, [] { return open("/proc/self/cgroup", O_RDONLY); });
  expect_error(0, {}, [] { return std::async(std::launch::async, [] { return 0; }).get(); });
}

// A sanitizer needs these itself.
#ifndef CUCKOOD_SANITIZED
TEST(SystemCallFilter, RefusesNewProcesses) { expect_error(EPERM, kEveryNeed, fork); }

TEST(SystemCallFilter, OpensFilesForWritingOnlyIfThatIsNeeded) {
  expect_error(EPERM, {}, [] { return open("/dev/null", O_WRONLY); });
  expect_error(0, {.creates_files = true}, [] { return open("/dev/null", O_WRONLY); });
}
#endif

}  // namespace
}  // namespace cuckood::server
