#include "client/terminal/command_line.hpp"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <map>

#include "client/library/text.hpp"

namespace cuckood::client {

const char* const kVersion = CUCKOOD_VERSION;

struct CommandLine::State {
  CLI::Option* add(const std::string& names, const std::string& placeholder,
                   const std::string& help, Reader read) {
    const std::string name = names.substr(names.rfind(',') + 1);
    const auto read_all = [name, read = std::move(read)](const CLI::results_t& texts) {
      try {
        for (const std::string& text : texts) read(text.substr(0, text.find('\0')));
      } catch (const std::exception& error) {
        throw std::invalid_argument{name + ": " + error.what()};
      }
      return true;
    };
    latest = current->add_option(names, read_all, help)->option_text(placeholder)->group(section);
    return latest;
  }

  // What --list-options prints. packaging/manual.sh describes it.
  void print_table() const {
    const std::vector<const CLI::App*> commands = program.get_subcommands({});
    fmt::print("program\t\t\t{}\t[OPTIONS]{}\t{}\n", program.get_name(),
               commands.empty() ? "" : " COMMAND [ARGUMENTS]", program.get_description());
    print_options(program, "");
    for (const CLI::App* command : commands) {
      fmt::print("command\t{}\t\t\t\t{}\n", command->get_name(), command->get_description());
      print_options(*command, command->get_name());
    }
    for (const auto& [command, words] : suggestions) {
      for (const std::string& word : words) fmt::print("word\t{}\t\t{}\t\t\n", command, word);
    }
    std::string footer = program.get_footer();
    std::ranges::replace(footer, '\n', ' ');
    fmt::print("footer\t\t\t\t\t{}\n", footer);
  }

  void print_options(const CLI::App& app, const std::string& command) const {
    const std::vector<const CLI::Option*> general = program.get_options();
    for (const CLI::Option* option : app.get_options()) {
      const bool is_general =
          option == app.get_help_ptr() || std::ranges::count(general, option) != 0;
      if (is_general && !command.empty()) continue;
      fmt::print("option\t{}\t{}\t{}\t{}\t{}\n", command, option->get_group(),
                 option->get_name(true, true), trim(option->get_option_text()),
                 option->get_description());
    }
  }

  CLI::App program;
  std::map<std::string, std::vector<std::string>> suggestions;  // By subcommand.
  CLI::App* current = &program;
  CLI::Option* latest = nullptr;
  std::string section = program.get_help_ptr()->get_group();
};

CommandLine::CommandLine(const std::string& program, const std::string& description,
                         const std::string& footer)
    : state_{std::make_unique<State>()} {
  CLI::App& app = state_->program;
  app.name(program)->description(description)->footer(footer);
  app.ignore_case()->fallthrough()->require_subcommand(0, 1);
  app.set_version_flag("--version", program + ' ' + kVersion);
  app.get_formatter()->column_width(32);
}

CommandLine::~CommandLine() = default;

void CommandLine::section(const std::string& title) { state_->section = title; }

void CommandLine::subcommand(const std::string& name, const std::string& help) {
  state_->current = state_->program.add_subcommand(name, help);
}

void CommandLine::option(const std::string& names, const std::string& placeholder,
                         const std::string& help, Reader read) {
  state_->add(names, placeholder, help, std::move(read))->take_last();
}

void CommandLine::required(const std::string& names, const std::string& placeholder,
                           const std::string& help, Reader read) {
  state_->add(names, placeholder, help, std::move(read))->required();
}

void CommandLine::repeated(const std::string& names, const std::string& placeholder,
                           const std::string& help, Reader read) {
  state_->add(names, placeholder, help, std::move(read))->take_all();
}

void CommandLine::rest(const std::string& name, const std::string& placeholder,
                       const std::string& help, std::vector<std::string>& words) {
  const auto read = [&words](const std::string& word) { words.push_back(word); };
  state_->add(name, placeholder, help, read)->expected(1, -1)->allow_extra_args()->take_all();
}

void CommandLine::flag(const std::string& names, const std::string& help, bool& value) {
  state_->latest = state_->current->add_flag(names, value, help)->group(state_->section);
}

void CommandLine::fall_back_on(const std::string& variable) {
  CLI::Option* option = state_->latest;
  option->envname(variable)->description(option->get_description() + " [$" + variable + "]");
  // A flag with no text of its own would show the variable a second time.
  if (option->get_option_text().empty()) option->option_text(" ");
}

void CommandLine::suggest(std::vector<std::string> words) {
  state_->suggestions[state_->current->get_name()] = std::move(words);
}

bool CommandLine::parse(int argc, const char* const* argv) {
  if (argc == 2 && argv[1] == std::string_view{"--list-options"}) {
    state_->print_table();
    return false;
  }
  try {
    std::vector<std::string> last_first{std::reverse_iterator{argv + argc},
                                        std::reverse_iterator{argv + 1}};
    // To CLI11, "[a,b]", "{}", "%%" and "++" are syntax. No argument can hold a NUL, and the
    // readers drop it.
    for (std::string& word : last_first) {
      if (!word.empty() && word.find_last_of("]}%+") == word.size() - 1) word += '\0';
    }
    state_->program.parse(last_first);
    return true;
  } catch (const CLI::Success& request) {
    state_->program.exit(request);
    return false;
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument{escape(error.what()) + " (see --help)"};
  }
}

bool CommandLine::given(const std::string& name) const { return state_->program.count(name) > 0; }

std::string CommandLine::chosen_subcommand() const {
  const auto chosen = state_->program.get_subcommands();
  return chosen.empty() ? "" : chosen.front()->get_name();
}

}  // namespace cuckood::client
