#include "client/cli/arguments.hpp"

#include <limits>
#include <stdexcept>

#include "client/library/text.hpp"
#include "client/terminal/command_line.hpp"
#include "client/terminal/security_options.hpp"

namespace cuckood::cli {
namespace {

using client::CommandLine;
using Text = const std::string&;
using namespace std::chrono_literals;

constexpr std::uint64_t kMaxLimit = 1'000'000'000'000;

// Exact over the whole range, which the parser of counts such as "10k" is not.
template <typename Number>
auto integer_into(Number& field) {
  return [&field](Text text) {
    const auto number = client::to_number<Number>(client::trim(text));
    if (!number) {
      throw std::invalid_argument{client::quote(text) + " is not a whole number from 0 to " +
                                  std::to_string(std::numeric_limits<Number>::max())};
    }
    field = *number;
  };
}

auto text_into(auto& field) {
  return [&field](Text text) { field = text; };
}

auto seconds_into(std::chrono::seconds& field) {
  return [&field](Text text) { field = client::parse_ttl(text); };
}

void describe_item_commands(CommandLine& line, Arguments& arguments) {
  const auto keyed = [&](const char* name, const char* help) {
    line.subcommand(name, help);
    line.required("key", "KEY", "Up to 250 bytes, with no space", text_into(arguments.key));
  };
  keyed("get", "Print a value: exactly into a pipe or file, escaped on a terminal");
  keyed("set", "Store a value from an argument, a file or standard input");
  line.option("value", "TEXT", "Read from standard input if left out", text_into(arguments.value));
  line.option("-f,--file", "FILE", "Read the value from this file", text_into(arguments.file));
  line.option("--ttl", "TIME", "Expire after this long, as in 90s or 2h (never)",
              seconds_into(arguments.store.ttl));
  line.option("--flags", "N", "The client flags to store (0)", integer_into(arguments.store.flags));
  keyed("delete", "Remove an item");
  keyed("incr", "Add to a number and print the result");
  line.option("amount", "N", "How much (1)", integer_into(arguments.amount));
  keyed("decr", "Subtract from a number, stopping at 0, and print the result");
  line.option("amount", "N", "How much (1)", integer_into(arguments.amount));
  keyed("touch", "Give an item a new TTL");
  line.required("ttl", "TIME", "As in 90s or 2h; 0 for never", seconds_into(arguments.store.ttl));
}

void describe_server_commands(CommandLine& line, Arguments& arguments) {
  const auto read_limit = [&arguments](Text text) {
    arguments.limit = client::parse_count(text, 1, kMaxLimit);
  };
  line.subcommand("flush", "Remove every item");
  line.option("--delay", "TIME", "Do it after this long", seconds_into(arguments.delay));
  line.subcommand("keys", "List keys, one a line");
  line.option("prefix", "TEXT", "Only those that start with this", text_into(arguments.prefix));
  line.option("-n,--limit", "N", "Stop after this many", read_limit);
  line.flag("-l,--long", "Add each item's bytes and seconds to live, separated by tabs",
            arguments.detailed);
  line.subcommand("stats", "Print the server's statistics");
  line.option("group", "NAME", "Such as settings", text_into(arguments.group));
  line.flag("--json", "As one JSON object", arguments.json);
  line.subcommand("ping", "Check that the server answers");
  line.flag("--alive", "Without --user, pass even if the answer is a demand for a login or TLS",
            arguments.alive_is_enough);
  line.subcommand("top", "Watch rates, hit ratio, memory, table load and resizes");
  line.option("-i,--interval", "TIME", "Between screens (1s)",
              [&arguments](Text text) { arguments.interval = client::parse_time(text, 10ms, 1h); });
  line.option("-n,--count", "N", "Print this many screens and exit", read_limit);
}

}  // namespace

std::optional<Arguments> parse_arguments(int argc, const char* const* argv) {
  Arguments arguments;
  CommandLine line{"cuckoo-cli", "Reads, writes and watches a memcached-compatible server.",
                   "Exit status: 0 done, 1 no such key, 2 bad arguments, 3 failure."};
  line.option("-s,--server", "ADDRESS", "host:port or a Unix socket (127.0.0.1:11211)",
              text_into(arguments.address));
  line.fall_back_on("CUCKOO_SERVER");
  line.option("--timeout", "TIME", "Give up after this long (2s)",
              [&arguments](Text text) { arguments.timeout = client::parse_time(text, 1ms, 1h); });
  client::SecurityOptions security;
  security.describe(line);
  describe_item_commands(line, arguments);
  describe_server_commands(line, arguments);
  if (!line.parse(argc, argv)) return std::nullopt;
  arguments.command = line.chosen_subcommand();
  if (arguments.command.empty())
    throw std::invalid_argument{"name a command, such as ping (see --help)"};
  if (arguments.value && arguments.file)
    throw std::invalid_argument{"give a value or --file, not both"};
  arguments.security = security.settle();
  return arguments;
}

}  // namespace cuckood::cli
