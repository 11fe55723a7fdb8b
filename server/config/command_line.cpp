#include "server/config/command_line.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <span>

#include "server/config/values.hpp"

namespace cuckood::server {
namespace {

std::string long_name(const OptionSpec& spec) {
  return std::string{spec.names.substr(spec.names.rfind("--"))};
}

std::string variable_for(const OptionSpec& spec) {
  std::string name = long_name(spec).substr(2);
  std::ranges::transform(name, name.begin(), [](char letter) {
    return letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  });
  return "CUCKOOD_" + name;
}

// A switch's variable holds a yes or a no, or how often to count it.
std::size_t times_switched(const OptionSpec& spec, const std::string& given) {
  const std::string word = lowered(given);
  if (word == "true" || word == "yes" || word == "on") return 1;
  if (word == "false" || word == "no" || word == "off" || word.empty()) return 0;
  if (word.size() == 1 && std::isdigit(word[0]) != 0) return word[0] - '0';
  throw StartError{fmt::format("{} takes yes or no, not {}", variable_for(spec), in_quotes(word))};
}

CLI::Option* declare(CLI::App& app, const OptionSpec& spec) {
  constexpr std::array kTopics{"Network", "Memory",     "Security", "Commands",
                               "Process", "Monitoring", ""};
  const std::string names{spec.names};
  CLI::Option* option =
      spec.kind == OptionSpec::kSwitch
          ? app.add_flag(names, spec.help)
          : app.add_option(names, spec.help)->type_name(std::string{spec.value_name});
  option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->group(kTopics[spec.topic]);
  return spec.topic == OptionSpec::kHidden ? option : option->envname(variable_for(spec));
}

// Charts write an option and its value as one argument: "-m 64", or "--memory-limit 64".
void split_off_values(std::vector<std::string>& arguments) {
  for (auto argument = arguments.begin(); argument != arguments.end(); ++argument) {
    *argument = trimmed(*argument);
    const std::size_t gap = argument->find_first_of(" \t=");
    if (!argument->starts_with('-') || gap == std::string::npos || (*argument)[gap] == '=')
      continue;
    std::string value = argument->substr(gap + 1);
    argument->resize(gap);
    argument = std::prev(arguments.insert(std::next(argument), std::move(value)));
  }
}

// A template leaves "--extended=", or an empty variable, when it has nothing to put there.
void drop_blank_options(std::span<const OptionSpec> specs, std::vector<std::string>& arguments) {
  for (const OptionSpec& spec : specs) {
    if (spec.rule != OptionSpec::kMayNotBeBlank) continue;
    if (std::ranges::count(arguments, long_name(spec) + '=') == 0) continue;
    throw StartError{fmt::format("{} needs a {}", long_name(spec), lowered(spec.value_name))};
  }
  std::erase_if(arguments, [](const std::string& argument) {
    return argument.starts_with("--") && argument.find('=') + 1 == argument.size();
  });
}

// For an option that was not given, so that its variable can only be blank or unset.
void refuse_blank_variable(const OptionSpec& spec) {
  const std::string variable = variable_for(spec);
  if (std::getenv(variable.c_str()) == nullptr) return;
  throw StartError{
      fmt::format("{} is empty; give it a {}, or unset it", variable, lowered(spec.value_name))};
}

void start_with_added_variables(std::span<const OptionSpec> specs,
                                std::vector<std::string>& arguments) {
  for (const OptionSpec& spec : specs) {
    if (spec.rule != OptionSpec::kAddsToVariable) continue;
    if (const char* value = std::getenv(variable_for(spec).c_str())) {
      arguments.insert(arguments.begin(), {long_name(spec), value});
    }
  }
}

// An option whose value was left out takes the next option for it, which may be the one for login.
void refuse_swallowed_option(std::string_view name, const std::string& value) {
  if (value.size() < 2 || value[0] != '-' || std::isdigit(value[1]) != 0) return;
  throw StartError{fmt::format("{} needs a value before {}", name, in_quotes(value))};
}

}  // namespace

std::optional<GivenOptions> parse_command_line(std::vector<OptionSpec> specs,
                                               std::vector<std::string> arguments) {
  std::erase_if(specs, std::mem_fn(&OptionSpec::is_within_o));
  std::ranges::stable_sort(specs, {}, &OptionSpec::topic);
  CLI::App app{"An in-memory cache server that speaks memcached's protocol.", "cuckood"};
  app.set_version_flag("-V,--version", fmt::format("cuckood {}", kVersion));
  app.footer("memcached's tuning options are accepted and ignored.");
  app.allow_extras();  // Empty ones are harmless, and the rest are refused below.
  std::vector<CLI::Option*> declared;
  declared.reserve(specs.size());
  for (const OptionSpec& spec : specs) declared.push_back(declare(app, spec));

  try {
    split_off_values(arguments);
    drop_blank_options(specs, arguments);
    start_with_added_variables(specs, arguments);
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    const std::string message = in_quotes(error.what());
    throw StartError{fmt::format("{}; see --help", message.substr(1, message.size() - 2))};
  }

  GivenOptions line;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const std::string name{specs[i].first_name()};
    auto& given = line[name];
    for (const std::string& value : declared[i]->results()) {
      const bool is_switch = specs[i].kind == OptionSpec::kSwitch;
      if (!is_switch) refuse_swallowed_option(name, value);
      given.insert(given.end(), is_switch ? times_switched(specs[i], value) : 1, value);
    }
    if (specs[i].kind == OptionSpec::kList) given = split_lists(given);
    if (specs[i].rule == OptionSpec::kMayNotBeBlank && given.empty())
      refuse_blank_variable(specs[i]);
  }
  for (const std::string& extra : app.remaining()) {
    if (extra.empty() || extra == "--") continue;
    throw StartError{fmt::format("{} is not an option; see --help", in_quotes(extra))};
  }
  for (const std::string& setting : line["-o"]) {
    const std::size_t equals = std::min(setting.find('='), setting.size());
    line["-o " + lowered(setting.substr(0, equals))].push_back(
        setting.substr(std::min(equals + 1, setting.size())));
  }
  return line;
}

}  // namespace cuckood::server
