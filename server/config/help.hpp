#pragma once

#include "server/config/command_line.hpp"

namespace cuckood::server {

[[nodiscard]] std::string help_for(std::vector<OptionSpec> specs);

}  // namespace cuckood::server
