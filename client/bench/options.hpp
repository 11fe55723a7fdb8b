#pragma once

#include <optional>

#include "client/bench/settings.hpp"

namespace cuckood::bench {

// Returns nothing if it printed the help or the version. Throws an exception with a message for
// the user if the options, or the trace that they name, are wrong.
std::optional<Settings> parse_options(int argc, const char* const* argv);

}  // namespace cuckood::bench
