// Preloaded into the server, this spoils its disk in the way that the file DISK_FAULT_FILE names.
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <string>

namespace {

bool has_fault(const std::string& name) {
  std::string fault;
  std::ifstream{std::getenv("DISK_FAULT_FILE")} >> fault;
  return fault == name;
}

ssize_t transfer(long call, const std::string& kind, int file, auto* bytes, std::size_t size,
                 off_t offset) {
  while (has_fault("stuck-" + kind)) usleep(10'000);
  if (has_fault("slow-" + kind)) usleep(200'000);
  if (has_fault("failed-" + kind)) return errno = EIO, -1;
  if (has_fault("short-" + kind)) size -= 4096;
  if (has_fault("misplaced-" + kind)) offset += 4096;
  return syscall(call, file, bytes, size, offset);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

ssize_t pread(int file, void* bytes, std::size_t size, off_t offset) {
  return transfer(SYS_pread64, "reads", file, bytes, size, offset);
}

ssize_t pwrite(int file, const void* bytes, std::size_t size, off_t offset) {
  return transfer(SYS_pwrite64, "writes", file, bytes, size, offset);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
