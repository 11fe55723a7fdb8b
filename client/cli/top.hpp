#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "client/library/client.hpp"
#include "client/terminal/units.hpp"

namespace cuckood::cli {

// Shows the dashboard until q or a signal, or for `screens` screens. On a terminal it redraws in
// place and outlives a restart of the server. Returns the failure that ended it, if one did.
client::Outcome run_top(client::Client& server, const std::string& address, client::Nanos interval,
                        std::optional<std::uint64_t> screens);

}  // namespace cuckood::cli
