#pragma once

#include "protocol/model/command.hpp"

namespace cuckood::protocol {

// See write_head().
char* write_binary_head(char* out, const Command& command, const Result& result);

// A successful response that has a key and a value and nothing else, as statistics do.
char* write_binary_pair(char* out, const Command& command, std::string_view key,
                        std::string_view value);

}  // namespace cuckood::protocol
