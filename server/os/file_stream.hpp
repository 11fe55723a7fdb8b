#pragma once

#include <chrono>
#include <span>
#include <string_view>

#include "server/os/descriptor.hpp"

namespace cuckood::server {

// Waits until a file or a folder is on its disk, as far as its file system can tell. Throws
// std::system_error.
void sync_to_disk(const Descriptor& file);

// Moves a file's bytes, front to back. It logs how far it is, and keeps little of the file in the
// kernel's cache, which counts against a container's memory. Failures are std::system_errors.
class FileStream {
 public:
  FileStream(Descriptor file, std::string_view doing);

  // Such a file has no other home than that cache. So reading it wipes what has been read.
  [[nodiscard]] bool is_in_memory() const { return is_in_memory_; }

  void write(std::string_view bytes);
  // Fills the buffer, unless the file ends.
  std::size_t read(std::span<char> into);
  void sync() const { sync_to_disk(file_); }

  [[nodiscard]] std::string summary() const;

 private:
  using Stopwatch = std::chrono::steady_clock;

  std::size_t advance(ssize_t result, bool is_reading);

  const Descriptor file_;
  const std::string_view doing_;
  const bool is_in_memory_;
  const Stopwatch::time_point started_ = Stopwatch::now();
  Stopwatch::time_point logged_ = started_;
  off_t moved_ = 0;
  off_t uncached_ = 0;
};

}  // namespace cuckood::server
