#pragma once

#include "client/cli/commands.hpp"
#include "client/cli/statistics.hpp"

namespace cuckood::cli {

// The statistics about handovers. If it `waits`, they are those of when the fill is over.
client::Result<Statistics> ask_for_handover(client::Client& server, bool waits);
// On one line. Empty if there has been none.
std::string handover_summary(const Statistics& statistics);

}  // namespace cuckood::cli
