#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/service.hpp"

namespace cuckood::server {

// Tools cut a value at its first space, and take a colon in a name for a class number.
struct Figure {
  std::string name;
  std::string value;
};
using Figures = std::vector<Figure>;

// The reply to `stats` with that argument, or nothing if there is no such group.
[[nodiscard]] std::optional<Figures> figures_of_group(std::string_view group, Service& service,
                                                      store::Now now);

}  // namespace cuckood::server
