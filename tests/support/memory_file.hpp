#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <string>

namespace cuckood {

// A file that has a path, for as long as this lives, but is on no disk.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view text) { write(text); }
  ~MemoryFile() { close(descriptor_); }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }
  void write(std::string_view text) const { std::ofstream{path()} << text; }

 private:
  const int descriptor_ = memfd_create("text", 0);
};

}  // namespace cuckood
