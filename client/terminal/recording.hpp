#pragma once

#include <string_view>

namespace cuckood::client {

// Starts a trace that cuckoo-cli has recorded. In such a trace, a read with a size was a hit.
inline constexpr std::string_view kRecordingMark = "# recorded by cuckoo-cli";

}  // namespace cuckood::client
