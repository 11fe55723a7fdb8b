#pragma once

#include <string>

namespace cuckood::server {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Without the byte order mark that some editors write. Throws StartError, with only the cause.
[[nodiscard]] std::string read_text_file(const std::string& path, std::size_t max_bytes);

}  // namespace cuckood::server
