#pragma once

namespace cuckood::server {

// What a server needs beyond serving the sockets and files that it has open, and reading files.
struct SystemNeeds {
  bool creates_files = false;
  bool logs_to_syslog = false;
  bool takes_over = false;
  bool connects = false;
};

// From now on, every other system call fails with EPERM in all threads. The process can no longer
// run a program, fork, listen on a new port or change its user.
// Throws StartError.
void filter_system_calls(SystemNeeds needs);

}  // namespace cuckood::server
