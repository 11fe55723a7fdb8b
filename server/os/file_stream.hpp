#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <span>
#include <string>
#include <string_view>

#include "server/os/descriptor.hpp"

namespace cuckood::server {

// Waits until a file or a folder is on its disk, as far as its file system can tell. Throws
// std::system_error.
void sync_to_disk(const Descriptor& file);

// Such a file counts against the container's memory.
[[nodiscard]] bool is_on_tmpfs(const Descriptor& file);

// Moves a file's bytes, front to back. It logs how far it is, and keeps little of the file in the
// kernel's cache, which counts against a container's memory. Another thread waits for the disk,
// a chunk behind the writer or ahead of the reader. Failures are std::system_errors.
class FileStream {
 public:
  FileStream(Descriptor file, std::string_view doing);

  // Such a file has no other home than that cache. So reading it wipes what has been read.
  [[nodiscard]] bool is_in_memory() const { return is_in_memory_; }

  [[nodiscard]] std::size_t bytes_in_memory() const;

  void write(std::string_view bytes);
  // Fills the buffer, unless the file ends.
  std::size_t read(std::span<char> into);
  // Frees the buffers.
  void finish_reading();
  void sync();

  [[nodiscard]] std::string summary() const;

 private:
  using Stopwatch = std::chrono::steady_clock;

  void finish_other_chunk();
  void send_chunk();
  void fetch_chunk();
  // For the other thread.
  std::size_t advance(ssize_t result, bool is_reading);

  const Descriptor file_;
  const std::string_view doing_;
  const bool is_in_memory_;
  const Stopwatch::time_point started_ = Stopwatch::now();
  Stopwatch::time_point logged_ = started_;
  std::atomic<off_t> moved_ = 0;
  off_t uncached_ = 0;
  std::string chunk_;
  std::string_view unread_;  // Of that.
  std::string other_chunk_;
  std::future<void> moving_other_chunk_;  // Last, so that it is waited for first.
};

}  // namespace cuckood::server
