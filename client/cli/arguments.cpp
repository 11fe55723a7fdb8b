#include "client/cli/arguments.hpp"

#include <algorithm>
#include <limits>
#include <span>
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
  const auto many_keyed = [&](const char* name, const char* help, const char* placeholder) {
    line.subcommand(name, help);
    line.rest("keys", placeholder, "As `keys` prints them; with none, or -, from standard input",
              arguments.words);
  };
  many_keyed("get", "Print a value exactly; for several keys, a line for each", "KEY...");
  keyed("set", "Store a value from an argument, a file or standard input");
  line.option("value", "TEXT", "Read from standard input if left out", text_into(arguments.value));
  line.option("-f,--file", "FILE", "Read the value from this file", text_into(arguments.file));
  line.option("--ttl", "TIME", "Expire after this long, as in 90s or 2h (never)",
              seconds_into(arguments.store.ttl));
  line.option("--flags", "N", "The client flags to store (0)", integer_into(arguments.store.flags));
  many_keyed("delete", "Remove items", "KEY...");
  keyed("incr", "Add to a number and print the result");
  line.option("amount", "N", "How much (1)", integer_into(arguments.amount));
  keyed("decr", "Subtract from a number, stopping at 0, and print the result");
  line.option("amount", "N", "How much (1)", integer_into(arguments.amount));
  many_keyed("touch", "Give items a new TTL, as in 90s or 2h; 0 for never", "KEY... TIME");
  many_keyed("info", "Show an item's size, lifetime, last access and where it is held", "KEY...");
  line.flag("--json", "As a JSON object for each", arguments.json);
}

auto limit_into(Arguments& arguments) {
  return [&arguments](Text text) { arguments.limit = client::parse_count(text, 1, kMaxLimit); };
}

auto prefix_into(Arguments& arguments) {
  return [&arguments](Text text) { arguments.prefix = client::unescape(text); };
}

void describe_server_commands(CommandLine& line, Arguments& arguments) {
  const auto read_limit = limit_into(arguments);
  line.subcommand("flush", "Remove every item");
  line.option("--delay", "TIME", "Do it after this long", seconds_into(arguments.delay));
  line.subcommand("delete-prefix", "Remove every item whose key starts so");
  line.required("prefix", "TEXT", "As `prefixes` prints it", prefix_into(arguments));
  line.subcommand("resize", "Change the memory limit until the next start");
  line.required("size", "SIZE", "As for -m: megabytes, or a size such as 2g",
                [&arguments](Text text) { arguments.megabytes = client::parse_megabytes(text); });
  line.subcommand("keys", "List keys, one a line");
  line.option("prefix", "TEXT", "Only those that start with this", text_into(arguments.prefix));
  line.option("-n,--limit", "N", "Stop after this many", read_limit);
  line.flag("-l,--long", "Add each item's bytes and seconds to live, separated by tabs",
            arguments.detailed);
  line.subcommand("stats", "Print the server's statistics");
  line.option("group", "NAME", "Such as settings", text_into(arguments.group));
  line.suggest({"settings", "items", "slabs", "conns", "hotkeys", "curve", "prefixes", "tenants",
                "extstore", "reset"});
  line.flag("--json", "As one JSON object", arguments.json);
  line.subcommand("tenants", "Show each tenant's memory, hits and evictions");
  line.flag("--json", "As one JSON object", arguments.json);
  line.subcommand("curve", "Show the hit ratio that more or less memory would give");
  line.flag("--json", "As one JSON object", arguments.json);
  line.subcommand("prefixes", "Show which groups of keys fill the memory");
  line.option("prefix", "TEXT", "Go one level down from this", prefix_into(arguments));
  line.flag("--json", "As one JSON object", arguments.json);
  line.subcommand("clients", "List the connections, the busiest first");
  line.flag("--json", "As a JSON array", arguments.json);
  line.subcommand("handover", "Show how far the server is in taking over from another");
  line.flag("--wait", "Wait until it has all the items", arguments.waits);
  line.flag("--json", "As one JSON object", arguments.json);
  line.subcommand("move", "Direct a move from memcached, on servers that have --move-from");
  line.required("step", "STEP", "status, cut-over, back or finish", [&arguments](Text text) {
    std::string& step = arguments.move_step = client::lower_case(client::trim(text));
    if (step == "cut_over" || step == "cutover") step = "cut-over";
    if (step != "status" && step != "cut-over" && step != "back" && step != "finish")
      throw std::invalid_argument{client::quote(text) + " is not status, cut-over, back or finish"};
  });
  line.suggest({"status", "cut-over", "back", "finish"});
  line.flag("--force", "Cut over though memcached has other clients, or finish without the fill",
            arguments.is_forced);
  line.option(
      "--rate", "N", "With cut-over, fill at most this many items a second",
      [&arguments](Text text) { arguments.rate = client::parse_count(text, 1, UINT32_MAX); });
  line.flag("--json", "As one JSON object", arguments.json);
  line.subcommand("ping", "Check that the server answers");
  line.flag("--alive", "Without --user, pass even if the answer is a demand for a login or TLS",
            arguments.alive_is_enough);
  line.subcommand("top", "Watch rates, hit ratio, memory, table load and resizes");
  line.option("-i,--interval", "TIME", "Between screens (1s)",
              [&arguments](Text text) { arguments.interval = client::parse_time(text, 10ms, 1h); });
  line.option("-n,--count", "N", "Print this many screens and exit", read_limit);
}

void describe_streams(CommandLine& line, Arguments& arguments) {
  const auto describe_end = [&] {
    line.option("-n,--count", "N", "Stop after this many", limit_into(arguments));
    line.option("-d,--duration", "TIME", "Stop after this long", [&arguments](Text text) {
      arguments.duration = client::parse_time(text, 1ms, std::chrono::days{365});
    });
  };
  line.subcommand("watch", "Print what happens to keys and connections, as it happens");
  line.rest("kinds", "KIND...", "fetchers, mutations, deletions, evictions, connevents (all)",
            arguments.words);
  line.suggest({"fetchers", "mutations", "deletions", "evictions", "connevents"});
  line.option("--prefix", "TEXT", "Leave out keys that do not start so", prefix_into(arguments));
  line.flag("--json", "As a JSON object for each", arguments.json);
  describe_end();
  line.subcommand("record", "Record requests as a trace for cuckoo-bench --trace");
  line.option("file,-o,--output", "FILE", "Where to write it (standard output)",
              text_into(arguments.file));
  line.flag("--hash-keys", "Write a salted hash in place of each key", arguments.hashes_keys);
  describe_end();
}

struct Side {
  std::string address;
  client::SecurityOptions security;
};

void describe_copy(CommandLine& line, Arguments& arguments, Side& source, Side& target) {
  line.subcommand("copy", "Copy the items of a running server to another");
  line.required("source", "SOURCE", "A memcached or cuckood", text_into(source.address));
  line.required("target", "TARGET", "What clients wrote there is kept", text_into(target.address));
  line.option("--prefix", "TEXT", "Only keys that start so", prefix_into(arguments));
  line.option("--rate", "N", "At most this many items a second", [&arguments](Text text) {
    arguments.rate = client::parse_count(text, 1, kMaxLimit);
  });
  line.flag("--follow", "Carry over changes too, until a last pass on Ctrl-C", arguments.follows);
  source.security.describe(line);
  target.security.describe(line);
}

// A path may hold a comma.
void add_addresses(std::vector<std::string>& addresses, std::string_view text) {
  const char separator = text.find('/') == std::string_view::npos ? ',' : '\0';
  do {
    const std::string address{client::trim(client::take_until(text, separator))};
    if (std::ranges::count(addresses, address) == 0) addresses.push_back(address);
  } while (!client::trim(text).empty());
}

client::Nanos usual_timeout(const std::string& command) {
  if (command == "delete-prefix" || command == "flush") return 5min;
  return command == "copy" || command == "move" || command == "prefixes" ? 30s : 2s;
}

}  // namespace

std::optional<Arguments> parse_arguments(int argc, const char* const* argv) {
  constexpr std::size_t kMaxNodes = 1000;
  Arguments arguments;
  CommandLine line{"cuckoo-cli", "Reads, writes and watches a memcached-compatible server.",
                   "Exit status: 0 done, 1 no such key, 2 bad arguments, 3 failure."};
  std::vector<std::string> addresses;
  line.repeated("-s,--server", "ADDRESS",
                "host:port or a Unix socket; repeat it for several nodes (127.0.0.1:11211)",
                [&](Text text) { add_addresses(addresses, text); });
  line.fall_back_on("CUCKOO_SERVER");
  std::optional<client::Nanos> given_timeout;
  line.option("--timeout", "TIME", "Give up after this long (2s; more for slow commands)",
              [&](Text text) { given_timeout = client::parse_time(text, 1ms, 1h); });
  client::SecurityOptions security;
  security.describe(line);
  describe_item_commands(line, arguments);
  describe_server_commands(line, arguments);
  describe_streams(line, arguments);
  Side source{.security = client::SecurityOptions{"source"}};
  Side target{.security = client::SecurityOptions{"target"}};
  describe_copy(line, arguments, source, target);
  if (!line.parse(argc, argv)) return std::nullopt;

  arguments.command = line.chosen_subcommand();
  if (arguments.command.empty())
    throw std::invalid_argument{"name a command, such as ping (see --help)"};
  if (arguments.value && arguments.file)
    throw std::invalid_argument{"give a value or --file, not both"};
  if (arguments.command == "move" && arguments.rate && arguments.move_step != "cut-over")
    throw std::invalid_argument{"--rate is for move cut-over"};
  if (addresses.size() > kMaxNodes) throw std::invalid_argument{"give at most 1,000 servers"};

  const auto timeout =
      ceil<std::chrono::milliseconds>(given_timeout.value_or(usual_timeout(arguments.command)));
  if (arguments.command == "copy") {
    // One side's password must never be sent to the other.
    for (const std::string_view word : std::span{argv, argv + argc}) {
      if (!word.starts_with("--user") && !word.starts_with("--tls")) continue;
      throw std::invalid_argument{"copy takes --source-user, --target-tls and so on, not " +
                                  client::quote(word)};
    }
    for (const Side* side : {&source, &target})
      arguments.nodes.push_back({side->address, timeout, side->security.settle()});
    return arguments;
  }
  if (addresses.empty()) addresses.emplace_back(client::kDefaultAddress);
  const client::Security settled = security.settle();
  for (const std::string& address : addresses)
    arguments.nodes.push_back({address, timeout, settled});
  return arguments;
}

}  // namespace cuckood::cli
