#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "client/library/client.hpp"
#include "client/terminal/units.hpp"

namespace cuckood::cli {

struct Arguments {
  std::string address{client::kDefaultAddress};
  client::Nanos timeout = std::chrono::seconds{2};
  client::Security security;
  std::string command;

  // Each command uses a few of these.
  std::string key;
  std::optional<std::string> value;
  std::optional<std::string> file;
  client::StoreOptions store;
  std::uint64_t amount = 1;
  std::chrono::seconds delay{0};
  std::string prefix;
  std::string group;
  std::optional<std::uint64_t> limit;
  client::Nanos interval = std::chrono::seconds{1};
  bool detailed = false;
  bool json = false;
  bool alive_is_enough = false;
};

// Returns nothing if it printed the help or the version. Throws std::invalid_argument.
std::optional<Arguments> parse_arguments(int argc, const char* const* argv);

}  // namespace cuckood::cli
