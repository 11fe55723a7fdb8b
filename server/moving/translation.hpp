#pragma once

#include <string>

#include "protocol/model/command.hpp"
#include "protocol/text/words.hpp"

// Commands of any dialect as text for memcached, and its replies as results. Text is all that a
// memcached with a login speaks.

namespace cuckood::server::moving {

// If not, memcached might misread the command, and take its value for further commands.
[[nodiscard]] bool can_be_sent(const protocol::Command& command);
[[nodiscard]] bool can_be_named(std::string_view key);

// Appends a meta command's name and key, which must be one that can be named.
void write_meta_start(std::string& out, std::string_view name, std::string_view key);
// A quiet one, as a whole line.
inline void write_deletion(std::string& out, std::string_view key) {
  write_meta_start(out, "md", key);
  out += " q\r\n";
}
// Appends the line for a flush or a command on one key. It is never quiet, so it has one reply. A
// text command stays in its dialect, since only a meta command may claim a stale item.
void write_request(std::string& out, const protocol::Command& command);

// The size of the value that follows the line, if one does.
[[nodiscard]] std::optional<std::size_t> announced_size(std::string_view line);
// Also for the lines that announce a value.
[[nodiscard]] protocol::Result result_of(std::string_view line);

}  // namespace cuckood::server::moving
