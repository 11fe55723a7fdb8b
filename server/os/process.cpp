#include "server/os/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <grp.h>
#include <malloc.h>
#include <pthread.h>
#include <pwd.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <random>

#include "protocol/text/words.hpp"
#include "server/os/log.hpp"
#include "server/os/start_error.hpp"

namespace cuckood::server {
namespace {

[[noreturn]] void fail(std::string_view what) {
  throw StartError{fmt::format("cannot {}: {}", what, std::strerror(errno))};
}

// The user and its group. Nothing if the process is to stay as it is.
std::optional<std::pair<uid_t, gid_t>> account_to_become(const std::string& user) {
  if (user.empty() || geteuid() != 0) return std::nullopt;
  const auto number = protocol::to_number<uid_t>(user);
  const passwd* account = number ? getpwuid(*number) : getpwnam(user.c_str());
  if (account == nullptr && !number)
    throw StartError{fmt::format("-u: there is no user {:?}", user)};
  const uid_t uid = account != nullptr ? account->pw_uid : *number;
  if (uid == 0) return std::nullopt;
  return std::pair{uid, account != nullptr ? account->pw_gid : *number};
}

std::string own_pid_line() { return fmt::format("{}\n", getpid()); }

}  // namespace

void fill_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

// Only glibc's allocator needs these. musl's has one heap, and returns large blocks at once.
void share_heaps_between_threads([[maybe_unused]] int heaps) {
#ifdef __GLIBC__
  mallopt(M_ARENA_MAX, heaps);
#endif
}

void return_large_blocks_when_freed() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 256 * 1024);
#endif
}

void return_free_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

void fit_address_space_limit() {
  rlimit address_space{};
  getrlimit(RLIMIT_AS, &address_space);
  if (address_space.rlim_cur == RLIM_INFINITY) return;
  // Otherwise each thread gets 64 MiB for its heap and 8 MiB for its stack.
  share_heaps_between_threads(1);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 20);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

std::size_t usable_processors() {
  cpu_set_t processors;
  return sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;
}

std::uint64_t secret_number() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>{}(entropy);
}

std::string full_path(const std::string& path) {
  std::error_code ignored;
  return path.empty()
             ? ""
             : std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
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
  const auto account = account_to_become(user);
  if (account &&
      (setgroups(0, nullptr) != 0 || setgid(account->second) != 0 || setuid(account->first) != 0))
    fail(fmt::format("become user {:?}", user));
}

ActingAsUser::ActingAsUser(const std::string& user) {
  const auto account = account_to_become(user);
  if (account && seteuid(account->first) != 0) fail(fmt::format("become user {:?}", user));
  was_root_ = account.has_value();
}

ActingAsUser::~ActingAsUser() {
  // Otherwise become_user() would do nothing, and the process could become root again.
  if (was_root_ && seteuid(0) != 0) std::abort();
}

ServiceManager::ServiceManager() {
  const char* const name = std::getenv("NOTIFY_SOCKET");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name == nullptr) return;
  const std::size_t size = std::string_view{name}.copy(address.sun_path, sizeof address.sun_path);
  if (address.sun_path[0] == '@') address.sun_path[0] = '\0';
  Descriptor opened{socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  if (connect(opened.get(), reinterpret_cast<sockaddr*>(&address),
              static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + size)) == 0)
    socket_ = std::move(opened);
}

void ServiceManager::announce(const std::string& address) const {
  const std::string message =
      fmt::format("READY=1\nMAINPID={}\nSTATUS=Serving {}", getpid(), address);
  if (socket_.get() >= 0) send(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL);
}

void daemonize(bool keeps_log) {
  // A terminal or a pipe must be let go, since whoever started us may be waiting for it to close.
  struct stat status{};
  keeps_log = keeps_log || (fstat(STDERR_FILENO, &status) == 0 && S_ISREG(status.st_mode));
  // The working directory stays, because options may hold relative paths.
  if (daemon(1, 1) != 0) fail("run in the background");
  const Descriptor nowhere{open("/dev/null", O_RDWR | O_CLOEXEC)};
  dup2(nowhere.get(), STDIN_FILENO);
  dup2(nowhere.get(), STDOUT_FILENO);
  if (keeps_log) return;
  dup2(nowhere.get(), STDERR_FILENO);
  move_log_to_syslog();
}

PidFile::PidFile(std::string path)
    : path_{std::move(path)}, file_{open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)} {
  if (file_.get() < 0)
    log(Level::kWarning, "cannot write the pid file {:?}: {}", path_, std::strerror(errno));
}

PidFile::~PidFile() {
  std::array<char, 32> text{};
  const ssize_t size = pread(file_.get(), text.data(), text.size() - 1, 0);
  if (size == 0 || (size > 0 && text.data() == own_pid_line())) unlink(path_.c_str());
}

void PidFile::write_own_pid() {
  const std::string line = own_pid_line();
  if (pwrite(file_.get(), line.data(), line.size(), 0) > 0)
    std::ignore = ftruncate(file_.get(), std::ssize(line));
}

}  // namespace cuckood::server
