#pragma once

#include <cstdio>
#include <memory>
#include <string>

// What the server asks of the operating system for the process as a whole. Failures are
// StartErrors.

namespace cuckood::server {

[[nodiscard]] std::size_t usable_processors();

// Raises the limit on open files toward `wanted`, and returns what it then is.
std::size_t raise_file_limit(std::size_t wanted);

// By name or number. Does nothing unless the process is root's, as in memcached.
void become_user(const std::string& user);

// Forks, and ends the parent. No other thread may be running.
void daemonize(bool keeps_log);

// Opened early, so that a bad path is reported while someone is listening. Removed on destruction.
class PidFile {
 public:
  explicit PidFile(std::string path);
  ~PidFile();
  void write_own_pid();

 private:
  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace cuckood::server
