#include "client/terminal/command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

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

  CLI::App program;
  CLI::App* current = &program;
  CLI::Option* latest = nullptr;
  std::string section = "Options";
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

bool CommandLine::parse(int argc, const char* const* argv) {
  try {
    std::vector<std::string> last_first{std::reverse_iterator{argv + argc},
                                        std::reverse_iterator{argv + 1}};
    // CLI11 would take "[a,b]" for a list. No argument can hold a NUL, and the readers drop it.
    for (std::string& word : last_first) word.append(word.starts_with('[') ? 1 : 0, '\0');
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
