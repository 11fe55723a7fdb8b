#pragma once

#include <utility>

#include "server/config/command_line.hpp"
#include "server/config/quantity.hpp"
#include "server/config/values.hpp"

namespace cuckood::server {

// The base of a struct of options. Each member's initializer calls one of the readers here, and
// that call is the option's whole definition. Made from nothing, the struct has the defaults and
// lists its specs for the parser; made from what was parsed, it has the values. Readers throw
// StartError.
class OptionSet {
 public:
  using Settings = std::vector<std::pair<std::string_view, std::string>>;

  explicit OptionSet(GivenOptions given) : given_{std::move(given)} {}

  [[nodiscard]] const std::vector<OptionSpec>& specs() const { return specs_; }
  // The lines of `stats settings`.
  [[nodiscard]] const Settings& settings() const { return settings_; }
  // About what was given, but could not be taken as it stands.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 protected:
  using enum OptionSpec::Topic;
  using enum OptionSpec::Rule;
  using enum Measure;

  [[nodiscard]] const GivenOptions& given() const { return given_; }

  std::vector<std::string> list(OptionSpec spec, OptionSpec::Kind kind = OptionSpec::kList);
  // How often a switch was given.
  std::size_t count(OptionSpec spec);
  bool flag(OptionSpec spec) { return count(std::move(spec)) != 0; }
  // Trimmed. A repeated option takes its last value.
  std::optional<std::string> value(OptionSpec spec);
  std::string text(OptionSpec spec) { return value(std::move(spec)).value_or(""); }
  // These two warn of what the range merely tolerates.
  std::size_t quantity(std::string_view name, const std::string& given, Measure measure,
                       Range range);
  std::size_t number(OptionSpec spec, std::size_t fallback, Range range, Measure measure = kCount);
  // The names are those of the enum's values in order, and the first is the default.
  template <class Enum>
  Enum choice(OptionSpec spec, const std::vector<std::string_view>& names) {
    return static_cast<Enum>(choose(std::move(spec), names));
  }

  void warn(std::string warning) { warnings_.push_back(std::move(warning)); }

  // Lists a value in `stats settings`, and returns it. `names` has a word for each possible value.
  std::string shown(std::string_view name, std::string value);
  std::size_t shown(std::string_view name, std::size_t value);
  template <class Choice>
    requires std::is_enum_v<Choice> || std::is_same_v<Choice, bool>
  Choice shown(std::string_view name, Choice value,
               const std::vector<std::string_view>& names = {"no", "yes"}) {
    settings_.emplace_back(name, names[static_cast<std::size_t>(value)]);
    return value;
  }

 private:
  std::size_t choose(OptionSpec spec, const std::vector<std::string_view>& names);

  GivenOptions given_;
  std::vector<OptionSpec> specs_;
  Settings settings_;
  std::vector<std::string> warnings_;
};

}  // namespace cuckood::server
