#pragma once

#include "server/app/serve.hpp"

namespace cuckood::server {

// Logs how the server has started, and what may be wrong with its options.
void announce(const Service& service, const Premises& premises);

}  // namespace cuckood::server
