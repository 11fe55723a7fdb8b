#include "server/os/process.hpp"

#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "protocol/text/words.hpp"
#include "server/os/start_error.hpp"

namespace cuckood::server {
namespace {

[[noreturn]] void fail(std::string_view what) {
  throw StartError{fmt::format("cannot {}: {}", what, std::strerror(errno))};
}

}  // namespace

std::size_t usable_processors() {
  cpu_set_t processors;
  return sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;
}

std::size_t raise_file_limit(std::size_t wanted) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  if (files.rlim_cur >= wanted) return files.rlim_cur;
  // Only root may raise the hard limit.
  for (const rlim_t hard : {std::max<rlim_t>(files.rlim_max, wanted), files.rlim_max}) {
    const rlimit raised{std::min<rlim_t>(wanted, hard), hard};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0) return raised.rlim_cur;
  }
  return files.rlim_cur;
}

void become_user(const std::string& user) {
  if (user.empty() || geteuid() != 0) return;
  const auto number = protocol::to_number<uid_t>(user);
  const passwd* account = number ? getpwuid(*number) : getpwnam(user.c_str());
  if (account == nullptr && !number) {
    throw StartError{fmt::format("-u: there is no user {:?}", user)};
  }
  const uid_t uid = account != nullptr ? account->pw_uid : *number;
  const gid_t gid = account != nullptr ? account->pw_gid : *number;
  if (uid == 0) return;
  if (setgroups(0, nullptr) != 0 || setgid(gid) != 0 || setuid(uid) != 0) {
    fail(fmt::format("become user {:?}", user));
  }
}

void daemonize(bool keeps_log) {
  // The working directory stays, because options may hold relative paths.
  if (daemon(1, keeps_log ? 1 : 0) != 0) fail("run in the background");
}

PidFile::PidFile(std::string path)
    : path_{std::move(path)}, file_{std::fopen(path_.c_str(), "ae"), std::fclose} {
  if (!file_) fail(fmt::format("write the pid file {:?}", path_));
}

// Until it has our id, it may be a running server's.
PidFile::~PidFile() {
  struct stat status{};
  if (!file_ || (fstat(fileno(file_.get()), &status) == 0 && status.st_size == 0))
    unlink(path_.c_str());
}

void PidFile::write_own_pid() {
  if (ftruncate(fileno(file_.get()), 0) != 0) fail(fmt::format("write the pid file {:?}", path_));
  fmt::print(file_.get(), "{}\n", getpid());
  file_.reset();
}

}  // namespace cuckood::server
