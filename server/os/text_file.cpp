#include "server/os/text_file.hpp"

#include <fmt/format.h>

#include <cstring>
#include <fstream>

#include "server/os/start_error.hpp"

namespace cuckood::server {

std::string read_text_file(const std::string& path, std::size_t max_bytes) {
  std::ifstream file{path, std::ios::binary};
  if (!file) throw StartError{std::strerror(errno)};
  std::string text;
  for (char byte = 0; file.get(byte);) {
    if (text.size() == max_bytes)
      throw StartError{fmt::format("it is larger than {} KiB", max_bytes / 1024)};
    text += byte;
  }
  if (!file.eof()) throw StartError{std::strerror(errno)};
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

}  // namespace cuckood::server
