#pragma once

#include <stdexcept>

namespace cuckood::server {

// A reason not to start, in one line for the person who started it.
class StartError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace cuckood::server
