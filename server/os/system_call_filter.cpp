#include "server/os/system_call_filter.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <sstream>

#include "server/os/start_error.hpp"

namespace cuckood::server {
namespace {

// Each list has the names that any processor or C library uses for its job.
constexpr const char* kMemoryCalls = "brk madvise mremap munmap";
constexpr const char* kThreadCalls =
    "exit exit_group futex getpid gettid membarrier restart_syscall rseq rt_sigaction "
    "rt_sigpending rt_sigprocmask rt_sigreturn rt_sigtimedwait sched_getaffinity "
    "sched_setscheduler sched_yield set_robust_list sigaltstack";
constexpr const char* kWaitingCalls =
    "clock_nanosleep epoll_create1 epoll_ctl epoll_pwait epoll_wait eventfd2 nanosleep poll ppoll "
    "signalfd4 timerfd_create timerfd_settime inotify_init1 inotify_add_watch";
constexpr const char* kSocketCalls =
    "accept accept4 getpeername getsockname getsockopt recvfrom recvmsg sendmsg sendto setsockopt "
    "shutdown";
constexpr const char* kOpenFileCalls =
    "close dup dup2 dup3 fadvise64 fallocate fcntl fdatasync fstat fstatfs fsync ftruncate "
    "getdents64 lseek pread64 preadv pwrite64 pwritev read readv sync_file_range write writev";
// Removing is for the pid file and the Unix socket.
constexpr const char* kPathCalls =
    "access faccessat faccessat2 lstat newfstatat readlink readlinkat stat statfs statx unlink "
    "unlinkat";
constexpr const char* kEnquiryCalls =
    "clock_getres clock_gettime getcpu getegid geteuid getgid getrandom getrusage gettimeofday "
    "getuid sysinfo time uname";

void check(int result) {
  if (result != 0)
    throw StartError{fmt::format("cannot apply -o drop_privileges: {}", std::strerror(-result))};
}

scmp_arg_cmp is(unsigned argument, scmp_datum_t value) { return {argument, SCMP_CMP_EQ, value, 0}; }

scmp_arg_cmp has_bits(unsigned argument, scmp_datum_t mask, scmp_datum_t bits) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, bits};
}

}  // namespace

void filter_system_calls(SystemNeeds needs) {
  // An error, and not death: a cache should outlive a C library that tries a newer call first.
  const std::unique_ptr<void, void (*)(void*)> filter{seccomp_init(SCMP_ACT_ERRNO(EPERM)),
                                                      seccomp_release};
  check(seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_TSYNC, 1));
  const auto allow = [&](const char* names, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    std::istringstream words{names};
    for (std::string name; words >> name;) {
      check(seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW,
                                   seccomp_syscall_resolve_name(name.c_str()),
                                   static_cast<unsigned>(conditions.size()), conditions.begin()));
    }
  };

  for (const char* names : {kMemoryCalls, kThreadCalls, kWaitingCalls, kSocketCalls, kOpenFileCalls,
                            kPathCalls, kEnquiryCalls})
    allow(names);
  allow("mmap mprotect", {has_bits(2, PROT_EXEC, 0)});
  allow("prctl", {is(0, PR_SET_NAME)});
  allow("tgkill", {is(0, getpid())});  // For abort().
  for (const int request : {FIONBIO, SIOCINQ, SIOCOUTQ, SIOCOUTQNSD})
    allow("ioctl", {is(1, request)});

  // A filter cannot see the flags of clone3. On this error the C library uses clone instead.
  check(seccomp_rule_add(filter.get(), SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0));
  allow("clone", {has_bits(0, CLONE_THREAD, CLONE_THREAD)});

  constexpr int kChangesFile = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;
  allow("open", {has_bits(1, kChangesFile, 0)});
  allow("openat", {has_bits(2, kChangesFile, 0)});
  if (needs.creates_files) allow("open openat rename renameat renameat2");
  if (needs.takes_over) allow("socketpair", {is(0, AF_UNIX)});
  if (needs.connects) allow("socket connect");
  if (needs.logs_to_syslog && !needs.connects) {
    allow("socket", {is(0, AF_UNIX)});
    allow("connect");
  }
#ifdef CUCKOOD_SANITIZED
  // The leak check at exit traces our threads from a new process, and findings go to a file.
  allow("clone getdents getppid mkdir mkdirat open openat pipe pipe2 prctl prlimit64 ptrace wait4");
#endif
  check(seccomp_load(filter.get()));
}

}  // namespace cuckood::server
