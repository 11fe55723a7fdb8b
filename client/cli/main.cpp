#include <unistd.h>

#include <array>
#include <cerrno>
#include <ctime>
#include <fstream>
#include <iostream>
#include <system_error>

#include "client/cli/arguments.hpp"
#include "client/cli/statistics.hpp"
#include "client/cli/top.hpp"
#include "client/library/text.hpp"
#include "protocol/reply.hpp"

namespace cuckood::cli {
namespace {

using client::Client;
using client::escape;
using client::Outcome;
using client::Status;

enum ExitStatus { kDone = 0, kMiss = 1, kBadUsage = 2, kFailed = 3 };

// Stops just past the largest value, which the library then refuses.
std::string read_value(const std::optional<std::string>& path) {
  std::ifstream file;
  if (path && path != "-") file.open(*path, std::ios::binary);
  std::istream& input = path && path != "-" ? file : std::cin;
  std::string value;
  std::array<char, 1 << 16> block{};
  while (input && value.size() <= client::kMaxValueBytes) {
    input.read(block.data(), block.size());
    value.append(block.data(), input.gcount());
  }
  if (!input && !input.eof()) {
    throw std::system_error{errno, std::generic_category(),
                            "cannot read " + client::quote(path.value_or("-"))};
  }
  return value;
}

Outcome get(Client& server, const Arguments& arguments) {
  auto item = server.get(arguments.key);
  if (item) std::cout << (::isatty(STDOUT_FILENO) != 0 ? escape(item->data) + '\n' : item->data);
  return item;
}

Outcome print_number(const client::Result<std::uint64_t>& number) {
  if (number) std::cout << *number << '\n';
  return number;
}

Outcome list_keys(Client& server, const Arguments& arguments) {
  std::uint64_t listed = 0;
  return server.for_each_key([&](const client::KeyInfo& info) {
    if (!info.key.starts_with(arguments.prefix)) return true;
    std::cout << escape(info.key);
    if (arguments.detailed) {
      const std::int64_t seconds_left =
          std::max<std::int64_t>(0, info.expires_at - std::time(nullptr));
      std::cout << '\t' << info.bytes << '\t'
                << (info.expires_at == 0 ? "never" : std::to_string(seconds_left));
    }
    return (std::cout << '\n') && ++listed != arguments.limit;
  });
}

Outcome print_statistics(Client& server, const Arguments& arguments) {
  auto figures = server.stats(client::lower_case(arguments.group));
  if (figures)
    std::cout << (arguments.json ? statistics_json(*figures) : statistics_table(*figures));
  return figures;
}

Outcome ping(Client& server, const Arguments& arguments, const std::string& address) {
  const auto start = std::chrono::steady_clock::now();
  auto version = server.version();
  const std::string took = client::format_time(std::chrono::steady_clock::now() - start);
  const bool is_full =
      version.message.find(client::trim(protocol::kTooManyConnections)) != std::string::npos;
  const bool is_alive =
      is_full || (version.status == Status::kDenied && arguments.security.user.empty());
  if (!version && !(is_alive && arguments.alive_is_enough)) return version;
  std::cout << address << " answered in " << took << (version ? "" : "; ") << version.message
            << '\n';
  return {};
}

Outcome run_command(const Arguments& arguments, const std::string& address) {
  Client server{arguments.address, ceil<std::chrono::milliseconds>(arguments.timeout),
                arguments.security};
  const std::string& command = arguments.command;
  const std::string& key = arguments.key;
  if (command == "get") return get(server, arguments);
  if (command == "set") {
    return server.set(key, arguments.value ? *arguments.value : read_value(arguments.file),
                      arguments.store);
  }
  if (command == "delete") return server.remove(key);
  if (command == "incr") return print_number(server.increment(key, arguments.amount));
  if (command == "decr") return print_number(server.decrement(key, arguments.amount));
  if (command == "touch") return server.touch(key, arguments.store.ttl);
  if (command == "flush") return server.flush(arguments.delay);
  if (command == "keys") return list_keys(server, arguments);
  if (command == "stats") return print_statistics(server, arguments);
  if (command == "ping") return ping(server, arguments, address);
  return run_top(server, address, arguments.interval, arguments.limit);
}

ExitStatus complain(ExitStatus status, const std::string& message) {
  std::cerr << "cuckoo-cli: " << message << '\n';
  return status;
}

ExitStatus run_program(int argc, const char* const* argv) try {
  const std::optional<Arguments> arguments = parse_arguments(argc, argv);
  if (!arguments) return kDone;
  const std::string address = escape(arguments->address);
  const Outcome outcome = run_command(*arguments, address);
  if (!std::cout.flush()) return complain(kFailed, "cannot write to standard output");
  if (outcome) return kDone;
  if (outcome.status == Status::kNotFound)
    return complain(kMiss, "no such key: " + escape(arguments->key));
  if (outcome.status == Status::kInvalidArgument) return complain(kBadUsage, outcome.message);
  return complain(kFailed, address + ": " + (outcome.failed() ? outcome.message : "not stored"));
} catch (const std::exception& error) {
  return complain(kBadUsage, error.what());
}

}  // namespace
}  // namespace cuckood::cli

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);  // Which also makes a failed read of standard input an error.
  return cuckood::cli::run_program(argc, argv);
}
