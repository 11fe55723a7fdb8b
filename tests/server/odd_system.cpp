// Preloaded into the server, this stands in for a system unlike the one that runs the tests.
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

// NOLINTBEGIN(readability-identifier-naming): the names are the C library's.
extern "C" {

// As some network file systems do.
int fsync(int file) {
  struct stat status{};
  if (fstat(file, &status) != 0 || !S_ISDIR(status.st_mode))
    return static_cast<int>(syscall(SYS_fsync, file));
  errno = EINVAL;
  return -1;
}

// As some sandboxes do.
int sync_file_range(int /*file*/, off64_t /*offset*/, off64_t /*bytes*/, unsigned /*flags*/) {
  errno = ENOSYS;
  return -1;
}

// The system log is the file that SYSLOG_FILE names.
void syslog(int /*priority*/, const char* format, ...) {
  std::FILE* file = std::fopen(std::getenv("SYSLOG_FILE"), "ae");
  va_list arguments;
  va_start(arguments, format);
  std::vfprintf(file, format, arguments);
  va_end(arguments);
  std::fclose(file);
}
}
// NOLINTEND(readability-identifier-naming)
