#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/library/client.hpp"
#include "client/terminal/units.hpp"

namespace cuckood::cli {

// One server, and how to talk to it.
struct Node {
  std::string address;
  std::chrono::milliseconds timeout;
  client::Security security;

  [[nodiscard]] client::Client client() const { return client::Client{address, timeout, security}; }
};

struct Arguments {
  std::vector<Node> nodes;  // For copy, the source and the target.
  std::string command;

  // Each command uses a few of these.
  std::string key;
  std::vector<std::string> words;  // Keys, or kinds of events.
  std::optional<std::string> value;
  std::optional<std::string> file;
  client::StoreOptions store;
  std::uint64_t amount = 1;
  std::uint32_t megabytes = 0;
  std::chrono::seconds delay{0};
  std::string prefix;
  std::string group;
  std::string move_step;
  std::optional<std::uint64_t> limit;
  std::optional<std::uint64_t> rate;
  std::optional<client::Nanos> duration;
  client::Nanos interval = std::chrono::seconds{1};
  bool detailed = false;
  bool json = false;
  bool alive_is_enough = false;
  bool follows = false;
  bool waits = false;
  bool is_forced = false;
  bool hashes_keys = false;
};

// Returns nothing if it printed the help or the version. Throws std::invalid_argument.
std::optional<Arguments> parse_arguments(int argc, const char* const* argv);

}  // namespace cuckood::cli
