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
  // For options where the usual leniency would quietly switch a protection off. One that protects
  // may not be left blank, or get lost in another option's value.
  enum Rule { kUsual, kProtects, kAddsToVariable };
  enum Kind { kSwitch, kValue, kList };

  // "-p,--port", where the last names the variable too: CUCKOOD_PORT. Or "-o idle_timeout".
  std::string_view names;
  Topic topic = kHidden;
  std::string help;
  std::string_view value_name;
  Rule rule = kUsual;
  Kind kind = kValue;

  [[nodiscard]] std::string_view first_name() const { return names.substr(0, names.find(',')); }
  // Empty if it has none.
  [[nodiscard]] std::string long_name() const {
    return std::string{names.substr(std::min(names.rfind("--"), names.size()))};
  }
  [[nodiscard]] std::string variable() const;
  [[nodiscard]] bool is_within_o() const { return names.starts_with("-o "); }
};

struct GivenOptions {
  // On the command line or else in its variable, by the option's first name.
  std::map<std::string, std::vector<std::string>, std::less<>> values;
  std::vector<std::string> warnings;
};

// Reads the arguments as memcached does, and the CUCKOOD_* variables. Returns nothing if it has
// printed the help or the version instead. Throws StartError.
[[nodiscard]] std::optional<GivenOptions> parse_command_line(
    std::vector<OptionSpec> specs, const std::vector<std::string>& arguments);

}  // namespace cuckood::server
