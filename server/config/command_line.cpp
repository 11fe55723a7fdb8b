#include "server/config/command_line.hpp"

#include <fmt/format.h>
#include <getopt.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <functional>
#include <span>
#include <utility>

#include "server/config/help.hpp"
#include "server/config/values.hpp"

namespace cuckood::server {
namespace {

using Specs = std::span<const OptionSpec>;
using Arguments = std::vector<std::string>;

// 0 if it has none.
char letter_of(const OptionSpec& spec) { return spec.names[1] == '-' ? '\0' : spec.names[1]; }

constexpr std::string_view kSpaces = " \t\r\n";

// As "-c" and "--conn-limit" do, and "-1" and "-" do not.
bool looks_like_option(std::string_view text) {
  const std::size_t name = text.find_first_not_of('-');
  return (name == 1 || name == 2) && std::isalpha(text[name]) != 0;
}

// "-t 1 -c 512" becomes "-t 1" and "-c 512". Other spaces stay, since a path may have them.
Arguments with_one_option_each(const Arguments& arguments) {
  Arguments split;
  for (std::string_view rest : arguments) {
    const bool has_options = looks_like_option(trimmed(rest));
    for (std::size_t at = 1; has_options && at < rest.size(); ++at) {
      if (kSpaces.find(rest[at - 1]) == kSpaces.npos || !looks_like_option(rest.substr(at)))
        continue;
      if (std::string first = trimmed(rest.substr(0, at)); !first.empty())
        split.push_back(std::move(first));
      rest.remove_prefix(std::exchange(at, 0));
    }
    split.emplace_back(rest);
  }
  return split;
}

// Charts write an option and its value as one argument: "-m 64", or "--memory-limit 64".
Arguments with_values_split_off(const Arguments& arguments) {
  Arguments split;
  for (auto each = arguments.begin(); each != arguments.end(); ++each) {
    const std::string argument = trimmed(*each);
    // In "-e/my dir/file" and "--memory-file=/my dir/file", the value has begun before the space.
    const auto gap = std::ranges::find_if(
        argument, [](unsigned char letter) { return letter != '-' && std::isalpha(letter) == 0; });
    const bool has_value =
        looks_like_option(argument) && gap != argument.end() && kSpaces.find(*gap) != kSpaces.npos;
    split.emplace_back(argument.begin(), has_value ? gap : argument.end());
    if (has_value) split.push_back(trimmed({gap, argument.end()}));
    // A template has left the value out, and the next option must not be taken for it.
    const bool is_blank = argument.size() == 2 && argument[0] == '-' && each->ends_with(' ') &&
                          (each + 1 == arguments.end() || each[1].starts_with('-'));
    if (is_blank) split.emplace_back();
  }
  return split;
}

// Quotes that no shell took off, and the dashes of a word processor.
std::string as_meant(const std::string& word) {
  std::string meant = word.substr(std::min(word.find_first_not_of("\"'"), word.size()));
  for (const std::string_view dash : {"\u2013", "\u2014"}) {
    if (!meant.starts_with(dash)) continue;
    meant.erase(0, dash.size());
    meant.insert(0, meant.size() > 2 ? "--" : "-");
  }
  return meant.substr(0, meant.find_first_of("\"'="));
}

bool asks_for_protection(const std::string& word, Specs specs) {
  const std::string name = as_meant(word);
  for (const OptionSpec& spec : specs) {
    const bool is_named = name.starts_with("--")
                              ? name.size() > 2 && spec.long_name().starts_with(name)
                              : spec.long_name() == "--" + name;
    if (is_named && spec.rule == OptionSpec::kProtects) return true;
  }
  for (std::size_t at = 1; name.starts_with('-') && at < name.size(); ++at) {
    const auto spec = std::ranges::find(specs, name[at], letter_of);
    if (spec != specs.end() && spec->rule == OptionSpec::kProtects) return true;
    if (spec == specs.end() || spec->kind != OptionSpec::kSwitch) break;
  }
  return false;
}

// memcached would take the option for a part of the value, and serve everyone.
void refuse_lost_protection(std::string_view owner, const std::string& value, Specs specs) {
  for (const std::string& part : split_lists({value}, ",")) {
    bool is_setting = owner == "-o";  // Only the first word after a comma is.
    for (const std::string& word : split_words(part)) {
      const bool is_tls_setting =
          as_meant(word).starts_with("ssl_") && word.find('=') != std::string::npos;
      if (std::exchange(is_setting, false) && is_tls_setting) continue;
      if (!is_tls_setting && !asks_for_protection(word, specs)) continue;
      throw StartError{fmt::format(
          "{} in {} would be ignored; {}", in_quotes(word), in_quotes(value),
          is_tls_setting ? "put -o before it"
                         : "make it an argument of its own, with plain dashes and no quotes")};
    }
  }
}

// What getopt_long() needs. A long option's code is kFirstLong plus its place in the specs.
struct GetoptTables {
  static constexpr int kStrayWord = 1;
  static constexpr int kFirstLong = 256;

  GetoptTables(Specs specs, const Arguments& arguments) {
    for (int code = kFirstLong; const OptionSpec& spec : specs) {
      const bool is_switch = spec.kind == OptionSpec::kSwitch;
      const std::string name = spec.long_name();
      if (letter_of(spec) != 0)
        letters += fmt::format("{}{}", letter_of(spec), is_switch ? "" : ":");
      // Our own options cannot be abbreviated, so that they make none of memcached's ambiguous.
      const bool is_named = std::ranges::any_of(arguments, [&](const std::string& argument) {
        return argument.substr(0, argument.find('=')) == name;
      });
      if (!name.empty() && (letter_of(spec) != 0 || is_named)) {
        longs.push_back({names.emplace_back(name.substr(2)).c_str(),
                         is_switch ? optional_argument : required_argument, nullptr, code});
      }
      ++code;
    }
    longs.insert(longs.end(),
                 {{"help", no_argument, nullptr, 'h'}, {"version", no_argument, nullptr, 'V'}, {}});
  }

  std::string letters = "-:hV";
  std::deque<std::string> names;
  std::vector<option> longs;
};

void add_value(GivenOptions& given, const OptionSpec& spec, std::string_view source,
               const std::string& value) {
  auto& values = given.values[std::string{spec.first_name()}];
  if (spec.kind == OptionSpec::kSwitch) {
    values.resize(values.size() + times_switched(source, value));
  } else {
    values.push_back(value);
  }
}

// An option must not be lost in the value of another.
void check_value(const OptionSpec& spec, const std::string& value, Specs specs) {
  if (looks_like_option(value)) {
    throw StartError{
        fmt::format("{} needs a value before {}", spec.first_name(), in_quotes(value))};
  }
  refuse_lost_protection(spec.first_name(), value, specs);
  for (const std::string& word : split_words(value)) {
    const std::string name = word.substr(0, word.find('='));
    const auto is_named = [&](const OptionSpec& other) {
      return name.starts_with('-') && (name == other.first_name() || name == other.long_name());
    };
    if (std::ranges::none_of(specs, is_named)) continue;
    throw StartError{fmt::format("{} in {} would be ignored; make it an argument of its own",
                                 in_quotes(word), in_quotes(value))};
  }
}

// memcached ignores every word that belongs to no option. These are the ones that deployments have
// and that ask for nothing: the program's name again, "-d start", "-v 1", and a redirection that no
// shell took off. Any other may be the rest of a value, as in "-m 2 g".
bool asks_for_nothing(const std::string& word, const std::string& word_before,
                      bool follows_switch) {
  if (word == "memcached" || word == "cuckood" || word == "start") return true;
  if (word.find('>') != word.npos || word_before.ends_with('>')) return true;
  return follows_switch && (word == "1" || word == "true" || word == "yes" || word == "on");
}

// Returns 'h' or 'V' if one of those is met, and otherwise 0.
int read_arguments(Specs specs, Arguments arguments, GivenOptions& given) {
  const GetoptTables tables{specs, arguments};
  arguments.insert(arguments.begin(), "cuckood");
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  bool follows_switch = false;
  const auto add_stray_word = [&](std::size_t place) {
    const std::string& word = arguments[place];
    refuse_lost_protection("", word, specs);
    if (word.empty()) return;
    if (!asks_for_nothing(word, arguments[place - 1], follows_switch)) {
      throw StartError{fmt::format("{} after {} belongs to no option", in_quotes(word),
                                   in_quotes(arguments[place - 1]))};
    }
    given.warnings.push_back(
        fmt::format("ignoring {}, which belongs to no option", in_quotes(word)));
  };

  optind = 0;
  while (true) {
    const std::string argument =
        arguments[std::clamp<std::size_t>(optind, 1, arguments.size()) % arguments.size()];
    const int code = getopt_long(static_cast<int>(argv.size()), argv.data(), tables.letters.c_str(),
                                 tables.longs.data(), nullptr);
    if (code == -1) break;
    if (code == 'h' || code == 'V') return code;
    if (code == GetoptTables::kStrayWord) {
      add_stray_word(optind - 1);
      continue;
    }
    if (code == '?')
      throw StartError{fmt::format("{} is not an option; see --help", in_quotes(argument))};
    const int named = code == ':' ? optopt : code;
    const OptionSpec& spec = named >= GetoptTables::kFirstLong
                                 ? specs[named - GetoptTables::kFirstLong]
                                 : *std::ranges::find(specs, named, letter_of);
    // A template leaves "--extended=" when it has nothing to put there.
    const bool is_blank =
        code != ':' && optarg != nullptr && *optarg == '\0' && argument.ends_with('=');
    if (code == ':' || (is_blank && spec.rule == OptionSpec::kProtects)) {
      throw StartError{fmt::format("{} needs a {}",
                                   spec.long_name().empty() ? spec.names : spec.long_name(),
                                   spec.value_name.empty() ? "value" : lowered(spec.value_name))};
    }
    follows_switch = spec.kind == OptionSpec::kSwitch;
    if (is_blank) continue;
    if (optarg != nullptr) check_value(spec, optarg, specs);
    add_value(given, spec, spec.long_name(), optarg != nullptr ? optarg : "yes");
  }
  for (std::size_t place = optind; place < arguments.size(); ++place) add_stray_word(place);
  return 0;
}

void read_variable(const OptionSpec& spec, Specs specs, GivenOptions& given) {
  const char* text =
      spec.topic == OptionSpec::kHidden ? nullptr : std::getenv(spec.variable().c_str());
  if (text == nullptr) return;
  const std::string value = trimmed(text);
  if (value.empty() && spec.rule == OptionSpec::kProtects) {
    throw StartError{
        fmt::format("{} is empty; give it {}, or unset it", spec.variable(),
                    spec.value_name.empty() ? "yes or no" : "a " + lowered(spec.value_name))};
  }
  // Kubernetes sets NAME_PORT like this for every Service, and so does a Docker link.
  const bool is_service_link = spec.variable().ends_with("_PORT") &&
                               (value.starts_with("tcp://") || value.starts_with("udp://"));
  if (value.empty() || is_service_link) return;
  check_value(spec, value, specs);
  add_value(given, spec, spec.variable(), value);
}

}  // namespace

std::string OptionSpec::variable() const {
  std::string name = long_name().substr(2);
  std::ranges::transform(name, name.begin(), [](char letter) {
    return letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  });
  return "CUCKOOD_" + name;
}

std::optional<GivenOptions> parse_command_line(std::vector<OptionSpec> specs,
                                               const Arguments& arguments) {
  std::erase_if(specs, std::mem_fn(&OptionSpec::is_within_o));
  if (std::ranges::count(arguments, "--list-options") != 0) {
    fmt::print("{}", option_table(specs));
    return std::nullopt;
  }
  GivenOptions given;
  for (const OptionSpec& spec : specs) {
    if (spec.rule == OptionSpec::kAddsToVariable) read_variable(spec, specs, given);
  }
  const Arguments words = with_values_split_off(with_one_option_each(arguments));
  if (const int request = read_arguments(specs, words, given)) {
    fmt::print("{}", request == 'h' ? help_for(specs) : fmt::format("cuckood {}\n", kVersion));
    return std::nullopt;
  }
  for (const OptionSpec& spec : specs) {
    const std::string name{spec.first_name()};
    if (!given.values.contains(name)) read_variable(spec, specs, given);
    if (spec.kind == OptionSpec::kList) given.values[name] = split_lists(given.values[name], ",");
  }
  for (std::string& setting : given.values["-o"]) {
    if (lowered(setting) == "no_drop_privileges") setting = "drop_privileges=no";
    const std::size_t equals = std::min(setting.find('='), setting.size());
    given.values["-o " + lowered(setting.substr(0, equals))].push_back(
        setting.substr(std::min(equals + 1, setting.size())));
  }
  return given;
}

}  // namespace cuckood::server
