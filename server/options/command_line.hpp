#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cuckood::server {

struct OptionSpec {
  enum Kind { kSwitch, kValue, kList };
  // For options where the usual leniency would quietly switch a protection off.
  enum Rule { kUsual, kMayNotBeBlank, kAddsToVariable };

  std::string_view names;  // "-p,--port". The last names the variable too: CUCKOOD_PORT.
  Kind kind;
  std::string_view value_name;
  std::string_view group;  // Of the help. If it is empty the option is hidden, and has no variable.
  std::string_view help;
  Rule rule = kUsual;
};

// What was given for each option, on the command line or else in its variable. Options are asked
// for by their first name.
class CommandLine {
 public:
  // Returns nothing if it has printed the help or the version instead. Throws StartError.
  static std::optional<CommandLine> parse(std::span<const OptionSpec> specs,
                                          std::vector<std::string> arguments);

  // How often a switch was given.
  [[nodiscard]] std::size_t count(std::string_view name) const { return all(name).size(); }
  [[nodiscard]] bool has(std::string_view name) const { return count(name) != 0; }
  // Trimmed. A repeated option takes its last value.
  [[nodiscard]] std::optional<std::string> last(std::string_view name) const;
  [[nodiscard]] const std::vector<std::string>& all(std::string_view name) const {
    return given_.at(name);
  }

 private:
  std::map<std::string_view, std::vector<std::string>> given_;
};

}  // namespace cuckood::server
