#pragma once

#include "server/config/command_line.hpp"

namespace cuckood::server {

[[nodiscard]] std::string help_for(const std::vector<OptionSpec>& specs);
// What --list-options prints. packaging/manual.sh describes it.
[[nodiscard]] std::string option_table(const std::vector<OptionSpec>& specs);

}  // namespace cuckood::server
