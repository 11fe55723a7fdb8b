// Reads the container's arguments as memcached's official image does, and needs no shell: options
// go to the server, and anything else is a command to run.

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <iomanip>
#include <iostream>
#include <string>

int main(int argc, char** argv) {
  std::string server = "memcached";
  const bool names_command = argc > 1 && argv[1][0] != '-';
  argv[0] = server.data();
  char** command = names_command ? argv + 1 : argv;
  execvp(command[0], command);

  const char* why = std::strerror(errno);
  std::cerr << "cannot run " << std::quoted(command[0]) << ": " << why
            << "; this image has memcached, cuckood, cuckoo-cli and cuckoo-bench"
            << (access("/bin/sh", X_OK) == 0 ? ", and BusyBox\n" : ", and no shell\n");
  constexpr int kCommandNotFound = 127;
  return kCommandNotFound;
}
