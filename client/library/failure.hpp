#pragma once

#include <stdexcept>
#include <string>

#include "client/library/client.hpp"

namespace cuckood::client {

// Ends an exchange with a server. It never crosses the public interface, which returns an Outcome.
struct Failure : std::runtime_error {
  Failure(Status cause, const std::string& message) : std::runtime_error{message}, status{cause} {}

  Status status;
};

}  // namespace cuckood::client
