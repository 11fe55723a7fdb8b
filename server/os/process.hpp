#pragma once

#include <cstdint>
#include <string>

#include "server/os/descriptor.hpp"

// What the server asks of the operating system for the process as a whole. Failures are
// StartErrors.

namespace cuckood::server {

// Opens /dev/null for any of the three that is closed, or a socket or a file would take its place.
void fill_standard_streams();

// By default each thread has a heap of its own, which keeps a few hundred kilobytes once it has
// been used. Ordinary requests allocate too little for sharing to slow them.
void share_heaps_between_threads(int heaps = 2);
// By default, freeing one large block makes the allocator keep later ones of that size for good.
void return_large_blocks_when_freed();
// It can take milliseconds.
void return_free_heap();

// Under `ulimit -v`, keeps threads from reserving far more address space than they use.
void fit_address_space_limit();

[[nodiscard]] std::size_t usable_processors();
[[nodiscard]] std::uint64_t secret_number();
// The same for every name of one file, whether that exists or not. Empty if the path is.
[[nodiscard]] std::string full_path(const std::string& path);

// Raises the limit on open files toward `wanted`, and returns what it then is.
std::size_t raise_file_limit(std::size_t wanted);

// By name or number. Does nothing unless the process is root's, as in memcached.
void become_user(const std::string& user);
// The same, but only while it lives.
class ActingAsUser {
 public:
  explicit ActingAsUser(const std::string& user);
  ~ActingAsUser();

 private:
  bool was_root_ = false;
};

// Tells systemd how the service stands, if that has started it.
class ServiceManager {
 public:
  ServiceManager();
  // From now on, this process is the service, and can be taken over at that address.
  void announce(const std::string& address) const;

 private:
  Descriptor socket_;
};

// Forks, and ends the parent. No other thread may be running. The log stays on standard error if
// that is asked for or is a file, and otherwise goes to syslog.
void daemonize(bool keeps_log);

// Opened early, so that a bad path is reported while someone is listening. As in memcached, that is
// only a warning. Removed on destruction, unless it is another server's.
class PidFile {
 public:
  explicit PidFile(std::string path);
  ~PidFile();
  void write_own_pid();
  // For the server that this one took over from, which writes its own again.
  void leave_in_place() { file_ = Descriptor{}; }

 private:
  std::string path_;
  Descriptor file_;
};

}  // namespace cuckood::server
