#pragma once

#include <string>

#include "protocol/model/command.hpp"
#include "protocol/model/cursor.hpp"

// Replies of many lines: statistics and dumps. Each function writes at most kMaxListingLineBytes,
// and returns the end of what it wrote.

namespace cuckood::protocol {

inline constexpr std::size_t kMaxListingLineBytes = 1024;

struct DumpedItem {
  std::string_view key;
  std::size_t value_size = 0;
  std::size_t total_size = 0;
  std::optional<std::int64_t> expires_at;  // Unix times.
  std::int64_t accessed_at = 0;
  std::uint64_t cas = 0;
  std::uint32_t flags = 0;
  bool was_fetched = false;
};

// With %XX for each percent sign, space, control character or byte beyond ASCII.
[[nodiscard]] std::string escaped_key(std::string_view key);

// With %XX for all but letters, digits and "-._~", as in memcached's dumps.
void write_uri_encoded(Cursor& out, std::string_view key);

// Longer ones are cut. Any escaped key fits.
inline constexpr std::size_t kMaxStatNameBytes = 100;
inline constexpr std::size_t kMaxStatValueBytes = 800;

char* write_stat(char* out, const Command& command, std::string_view name, std::string_view value);
char* write_dumped_item(char* out, Mode format, const DumpedItem& item);
// Lines of `stats detail dump`, which may be longer than other lines by their own size.
char* write_detail(char* out, const Command& command, std::string_view lines);
char* write_listing_start(char* out, const Command& command);
char* write_listing_end(char* out, const Command& command);

}  // namespace cuckood::protocol
