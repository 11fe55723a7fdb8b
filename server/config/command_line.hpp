#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuckood::server {

inline constexpr std::string_view kVersion = CUCKOOD_RELEASE;

struct OptionSpec {
  // The parts of the help. A hidden option has no variable.
  enum Topic { kNetwork, kMemory, kSecurity, kCommands, kProcess, kMonitoring, kHidden };
  // For options where the usual leniency would quietly switch a protection off.
  enum Rule { kUsual, kMayNotBeBlank, kAddsToVariable };
  enum Kind { kSwitch, kValue, kList };

  // "-p,--port", where the last names the variable too: CUCKOOD_PORT. Or "-o idle_timeout".
  std::string_view names;
  Topic topic = kHidden;
  std::string help;
  std::string_view value_name;
  Rule rule = kUsual;
  Kind kind = kValue;

  [[nodiscard]] std::string_view first_name() const { return names.substr(0, names.find(',')); }
  [[nodiscard]] bool is_within_o() const { return names.starts_with("-o "); }
};

// The values of each option that was given, on the command line or else in its variable, by the
// option's first name.
using GivenOptions = std::map<std::string, std::vector<std::string>, std::less<>>;

// Returns nothing if it has printed the help or the version instead. Throws StartError.
[[nodiscard]] std::optional<GivenOptions> parse_command_line(std::vector<OptionSpec> specs,
                                                             std::vector<std::string> arguments);

}  // namespace cuckood::server
