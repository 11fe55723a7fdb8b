#pragma once

#include "client/bench/settings.hpp"

namespace cuckood::bench {

// The requests of one of the workloads in client/traffic, without the refills. Throws
// std::invalid_argument.
std::vector<Operation> trace_of_pattern(std::string_view name, std::size_t cache_bytes,
                                        std::uint64_t seed);

}  // namespace cuckood::bench
