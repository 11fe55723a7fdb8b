#pragma once

#include "protocol/model/command.hpp"

namespace cuckood::protocol {

// See write_head().
char* write_classic_head(char* out, const Command& command, const Result& result);
char* write_meta_head(char* out, const Command& command, const Result& result);

}  // namespace cuckood::protocol
