#pragma once

#include <string_view>

#include "server/options/options.hpp"

namespace cuckood::server {

// Applies one `name` or `name=value` from memcached's -o. Throws StartError if the name is unknown,
// or if going on without the feature would hurt.
void apply_extended_option(std::string_view setting, Options& options);

}  // namespace cuckood::server
