#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace cuckood::client {

extern const char* const kVersion;  // Of the tools.

// The part of CLI11 that the tools use, behind an interface so that it is compiled only once.
class CommandLine {
 public:
  // Takes an option's text. It throws to refuse it, and the message is given the option's name.
  using Reader = std::function<void(const std::string&)>;

  CommandLine(const std::string& program, const std::string& description,
              const std::string& footer);
  ~CommandLine();

  // What is described after one of these belongs to it.
  void section(const std::string& title);
  void subcommand(const std::string& name, const std::string& help);

  // `names` is as "-r,--rate". A name without dashes is a positional argument.
  void option(const std::string& names, const std::string& placeholder, const std::string& help,
              Reader read);
  void required(const std::string& names, const std::string& placeholder, const std::string& help,
                Reader read);
  void repeated(const std::string& names, const std::string& placeholder, const std::string& help,
                Reader read);
  // Takes all the positional arguments that are left.
  void rest(const std::string& name, const std::string& placeholder, const std::string& help,
            std::vector<std::string>& words);
  void flag(const std::string& names, const std::string& help, bool& value);
  // If the option or flag described last is not given, this environment variable stands for it.
  void fall_back_on(const std::string& variable);

  // Completions offer these after the subcommand.
  void suggest(std::vector<std::string> words);

  // Returns false if it printed the help, the version or the options' table. Throws
  // std::invalid_argument.
  [[nodiscard]] bool parse(int argc, const char* const* argv);

  // Whether an option of the program itself, not of a subcommand, was given.
  [[nodiscard]] bool given(const std::string& name) const;
  // Empty if there was none.
  [[nodiscard]] std::string chosen_subcommand() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cuckood::client
