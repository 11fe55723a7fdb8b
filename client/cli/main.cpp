#include "client/cli/commands.hpp"

namespace cuckood::cli {
namespace {

ExitStatus run_command(const Arguments& arguments) {
  const std::string& command = arguments.command;
  if (const auto status = run_on_each_node(arguments)) return *status;
  if (command == "top") return run_top(arguments);
  if (command == "watch") return run_watch(arguments);
  if (command == "move") return run_move(arguments);
  if (command == "copy") return run_copy(arguments);
  // Only the application's own client knows which node has a key.
  if (arguments.nodes.size() > 1) return complain(kBadUsage, command + " takes only one --server");
  return command == "record" ? run_record(arguments) : run_on_items(arguments);
}

ExitStatus run_program(int argc, const char* const* argv) try {
  const std::optional<Arguments> arguments = parse_arguments(argc, argv);
  const ExitStatus status = arguments ? run_command(*arguments) : kDone;
  return std::cout.flush() ? status : complain(kFailed, "cannot write to standard output");
} catch (const std::exception& error) {
  return complain(kBadUsage, error.what());
}

}  // namespace
}  // namespace cuckood::cli

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);  // Which also makes a failed read of standard input an error.
  return cuckood::cli::run_program(argc, argv);
}
