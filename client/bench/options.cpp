#include "client/bench/options.hpp"

#include <fmt/chrono.h>

#include <cerrno>
#include <fstream>
#include <iostream>

#include "client/bench/contents.hpp"
#include "client/bench/pattern.hpp"
#include "client/bench/rate_search.hpp"
#include "client/bench/trace.hpp"
#include "client/library/request.hpp"
#include "client/library/text.hpp"
#include "client/terminal/command_line.hpp"
#include "client/terminal/security_options.hpp"

namespace cuckood::bench {
namespace {

using client::CommandLine;
using client::parse_count;
using client::parse_time;
using Text = const std::string&;
using namespace std::chrono_literals;

constexpr std::size_t kMaxServers = 8;
constexpr std::uint64_t kMaxKeys = 100'000'000'000;
constexpr std::uint64_t kMaxRequests = 1'000'000'000'000;
constexpr std::uint32_t kMaxConnections = 100'000;
constexpr std::uint32_t kMaxThreads = 256;
constexpr std::uint32_t kMaxPipeline = 65'536;
constexpr std::uint32_t kMaxKeysPerRead = 10'000;
constexpr std::uint32_t kMaxRounds = 100;
constexpr Nanos kMaxRunTime = std::chrono::days{7};

auto count_into(std::uint32_t& field, std::uint32_t most) {
  return
      [&field, most](Text text) { field = static_cast<std::uint32_t>(parse_count(text, 1, most)); };
}

// "a" or "a-b".
template <typename Value, typename Parse>
void parse_range(std::string_view text, const Parse& parse, Value& least, Value& most) {
  const std::size_t dash = text.find('-', 1);
  least = static_cast<Value>(parse(text.substr(0, dash)));
  most = dash == std::string_view::npos ? least : static_cast<Value>(parse(text.substr(dash + 1)));
  if (most < least) throw std::invalid_argument{client::quote(text) + " ends below its start"};
}

template <typename Value>
auto choice_into(Value& field, std::vector<std::pair<std::string_view, Value>> choices) {
  return [&field, choices = std::move(choices)](Text text) {
    std::string names;
    for (const auto& [name, value] : choices) {
      if (name == client::lower_case(client::trim(text))) {
        field = value;
        return;
      }
      names += fmt::format("{}{}", names.empty() ? "" : ", ", name);
    }
    throw std::invalid_argument{client::quote(text) + " is not one of " + names};
  };
}

void require(bool condition, const std::string& complaint) {
  if (!condition) throw std::invalid_argument{complaint};
}

Target parse_target(std::string_view text) {
  const std::size_t equals = text.find('=');
  std::string_view addresses = equals == std::string_view::npos ? text : text.substr(equals + 1);
  const std::string_view name = client::trim(text.substr(0, equals));
  Target target{client::escape(name.empty() ? addresses : name)};
  // A path may hold a comma.
  const char separator = addresses.find('/') == std::string_view::npos ? ',' : '\0';
  do {
    const std::string address{client::trim(client::take_until(addresses, separator))};
    target.nodes.push_back({address, client::Address::parse(address)});
  } while (!client::trim(addresses).empty());
  return target;
}

// "100", "20-500", or several of those with weights: "100:90,10k:10".
void parse_sizes(std::string_view text, Workload& workload) {
  const auto parse = [](std::string_view size) {
    return client::parse_bytes(size, 0, kMaxBenchValueBytes);
  };
  workload.weighted_sizes.clear();
  if (text.find(':') == std::string_view::npos)
    return parse_range(text, parse, workload.min_value_bytes, workload.max_value_bytes);
  double total = 0;
  for (text = client::trim(text); !text.empty(); text = client::trim(text)) {
    WeightedSize& size = workload.weighted_sizes.emplace_back();
    require(text.find(':') != std::string_view::npos,
            client::quote(text) + " needs a weight, as in 100:90");
    parse_range(client::take_until(text, ':'), parse, size.least, size.most);
    std::string_view weight = client::trim(client::take_until(text, ','));
    if (weight.ends_with('%')) weight.remove_suffix(1);
    total += size.weight = client::to_number<double>(weight).value_or(0);
    require(size.weight > 0 && size.weight < 1e15,
            client::quote(weight) + " is not a weight above 0");
  }
  const auto& sizes = workload.weighted_sizes;
  require(std::ranges::min(sizes, {}, &WeightedSize::weight).weight * 4096 >= total,
          "each weight must be at least 1/4096 of their sum");
  workload.min_value_bytes = std::ranges::min(sizes, {}, &WeightedSize::least).least;
  workload.max_value_bytes = std::ranges::max(sizes, {}, &WeightedSize::most).most;
}

class Parser {
 public:
  std::optional<Settings> parse(int argc, const char* const* argv) {
    describe_servers();
    security_.describe(line_);
    describe_pace();
    describe_workload();
    describe_reports();
    if (!line_.parse(argc, argv)) return std::nullopt;
    settle_servers();
    if (line_.given("--pattern")) settle_pattern();
    settle_pace();
    settle_workload();
    if (line_.given("--trace")) load_trace();
    if (line_.given("--pattern")) make_pattern();
    settings_.date = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
    settings_.command_line = "cuckoo-bench";
    for (int index = 1; index < argc; ++index) {
      settings_.command_line += ' ' + client::escape(argv[index]);
    }
    return std::move(settings_);
  }

 private:
  void describe_servers() {
    line_.section("Servers");
    line_.repeated("-s,--server", "[NAME=]ADDRESS",
                   "host:port or a Unix socket; repeat it to compare servers (127.0.0.1:11211)",
                   [this](Text text) { settings_.targets.push_back(parse_target(text)); });
    line_.flag("--cluster", "Share the keys among the servers, as -s A,B,C also does", is_cluster_);
    line_.repeated("--server-pid", "PID",
                   "Report this local process's CPU time; one for each server", [this](Text text) {
                     process_ids_.push_back(static_cast<int>(parse_count(text, 1, 1 << 22)));
                   });
    line_.option("--protocol", "NAME",
                 "text, gets (text, reading with gets), meta or binary (text)",
                 choice_into(workload_.protocol, {{"text", Protocol::kText},
                                                  {"gets", Protocol::kGets},
                                                  {"meta", Protocol::kMeta},
                                                  {"binary", Protocol::kBinary}}));
    line_.option("-c,--connections", "N", "Connections to each server (50)",
                 count_into(pace_.connections, kMaxConnections));
    line_.option("-t,--threads", "N", "Threads to send from (1)",
                 count_into(pace_.threads, kMaxThreads));
    line_.option("--timeout", "TIME", "Give up on a silent connection after this long (5s)",
                 [this](Text text) { pace_.timeout = parse_time(text, 1ms, 1h); });
    line_.option("--max-outage", "TIME",
                 "End the run once no server has answered for this long (30s)",
                 [this](Text text) { pace_.max_outage = parse_time(text, 0s, kMaxRunTime); });
  }

  void describe_pace() {
    line_.section("Load");
    line_.option("-r,--rate", "N", "Requests a second, whatever the server does (10k)",
                 [this](Text text) {
                   pace_.rate = static_cast<double>(parse_count(text, 1, kMaxRequests));
                 });
    line_.option("--arrivals", "KIND", "poisson or even (poisson)",
                 choice_into(pace_.poisson, {{"poisson", true}, {"even", false}}));
    line_.option("--burst", "N", "Requests that arrive together, on one connection (1)",
                 count_into(pace_.burst, kMaxPipeline));
    line_.flag("--closed-loop", "Send as fast as the server answers, for peak throughput",
               pace_.closed_loop);
    line_.option("--pipeline", "N",
                 "Requests in flight on a connection (closed loop 1, open loop up to 1024)",
                 count_into(pace_.pipeline, kMaxPipeline));
    line_.option("-d,--duration", "TIME", "How long to measure (10s; in a sweep 3s a step)",
                 [this](Text text) { pace_.duration = parse_time(text, 1ms, kMaxRunTime); });
    line_.option("-n,--requests", "N", "Measure this many requests instead",
                 [this](Text text) { pace_.requests = parse_count(text, 1, kMaxRequests); });
    line_.option("--warmup", "TIME",
                 "Load that is not measured (1s; none with --requests or --trace)",
                 [this](Text text) { pace_.warmup = parse_time(text, 0s, kMaxRunTime); });
    line_.option("--warmup-requests", "N", "The same, as a count",
                 [this](Text text) { pace_.warmup_requests = parse_count(text, 0, kMaxRequests); });
    line_.option("--rounds", "N", "Runs for each server, taking turns (1; 3 with several servers)",
                 count_into(settings_.rounds, kMaxRounds));
    line_.flag("--sweep", "Starting at --rate, find the highest rate that keeps --max-p99",
               settings_.sweep);
  }

  void describe_workload() {
    line_.section("Workload");
    line_.option("-k,--keys", "N", "Distinct keys (100k)",
                 [this](Text text) { workload_.keys = parse_count(text, 1, kMaxKeys); });
    line_.option("--distribution", "KIND",
                 "uniform, zipf, sequential, or new: each write makes a key (uniform)",
                 choice_into(workload_.distribution, {{"uniform", Distribution::kUniform},
                                                      {"zipf", Distribution::kZipf},
                                                      {"sequential", Distribution::kSequential},
                                                      {"new", Distribution::kNew}}));
    line_.option("--zipf", "EXPONENT", "Zipf's distribution with this skew (1)", [this](Text text) {
      workload_.zipf_exponent = client::to_number<double>(client::trim(text)).value_or(0);
      require(workload_.zipf_exponent > 0 && workload_.zipf_exponent <= 5,
              client::quote(text) + " is not a number above 0 and up to 5");
    });
    line_.option("--one-time", "SHARE", "Requests for keys that are never used again (0%)",
                 [this](Text text) { workload_.one_time_share = client::parse_share(text); });
    line_.option("--key-prefix", "TEXT", "What every key starts with (key:)", [this](Text text) {
      require(text.size() <= kMaxKeyPrefixBytes,
              fmt::format("at most {} bytes", kMaxKeyPrefixBytes));
      if (!text.empty()) client::check_key(text);
      workload_.key_prefix = text;
    });
    line_.option("--key-size", "BYTES", "Keys are padded to this length (20)",
                 count_into(workload_.key_bytes, client::kMaxKeyBytes));
    line_.option("--value-size", "BYTES[-BYTES]",
                 "A size, a range, or several with weights, as in 100:90,10k:10 (100)",
                 [this](Text text) { parse_sizes(text, workload_); });
    line_.option(
        "--value-spread", "KIND", "log-uniform or uniform, over that range (log-uniform)",
        choice_into(workload_.log_uniform_sizes, {{"log-uniform", true}, {"uniform", false}}));
    line_.option("--values", "FILE", "Your own values, one a line; or a folder, with one a file",
                 [this](Text text) {
                   try {
                     workload_.values = std::make_shared<const SampleValues>(text);
                   } catch (const std::runtime_error& error) {
                     throw std::invalid_argument{client::escape(text + ": " + error.what())};
                   }
                 });
    line_.option("--ttl", "TIME[-TIME]", "The TTL of writes, or a range to draw from (none)",
                 [this](Text text) {
                   parse_range(text, client::parse_ttl, workload_.min_ttl, workload_.max_ttl);
                   client::to_exptime(workload_.max_ttl);
                 });
    line_.option("-w,--writes", "SHARE", "Requests that are sets (10%; 0% with --look-aside)",
                 [this](Text text) { workload_.write_share = client::parse_share(text); });
    line_.option("--multi-get", "N", "Keys in each read (1)",
                 count_into(workload_.keys_per_read, kMaxKeysPerRead));
    line_.flag("--look-aside", "Follow each miss with a set", workload_.look_aside);
    line_.flag("--preload", "Store every key first (yes, unless look-aside, new keys or a trace)",
               settings_.preload);
    line_.flag("--no-preload", "Start from what the server holds", no_preload_);
    line_.flag("--verify", "Check every value read", workload_.verify);
    line_.option("--seed", "N", "Chooses the keys and the arrivals (1)", [this](Text text) {
      workload_.seed = parse_count(text, 0, std::uint64_t{1} << 53);
    });
    line_.option("--trace", "FILE", "Replay a CSV trace in Twitter's format; - is standard input",
                 [this](Text text) { trace_path_ = text; });
    line_.option("--pattern", "NAME",
                 "Write, then read: recent, once, burst, burst-after-zipf, logins, shift and more",
                 [this](Text text) { workload_.pattern = client::lower_case(client::trim(text)); });
    line_.option(
        "--cache-size", "SIZE", "The -m that a pattern is scaled to (the server's)",
        [this](Text text) { cache_bytes_ = std::size_t{client::parse_megabytes(text)} << 20; });
  }

  void describe_reports() {
    line_.section("Results");
    line_.option("--max-p99", "TIME", "Exit with 1 if p99 is above this, as in 1ms",
                 [this](Text text) {
                   require(!client::to_number<double>(client::trim(text)),
                           "give a unit, as in 1ms or 500us");
                   settings_.max_p99 = parse_time(text, 1ns, 1h);
                 });
    line_.option("--min-hit-ratio", "SHARE",
                 "Exit with 1 if the hit ratio is below this, as in 90%",
                 [this](Text text) { settings_.min_hit_ratio = client::parse_share(text); });
    line_.option("--json", "FILE", "Write the results as JSON; - is standard output",
                 [this](Text text) { settings_.json_path = text; });
    line_.option("--html", "FILE", "Write one page with tables and plots",
                 [this](Text text) { settings_.html_path = text; });
  }

  void exclude(const char* option, std::initializer_list<const char*> others) const {
    for (const char* other : others) {
      require(!line_.given(option) || !line_.given(other),
              fmt::format("{} cannot be used with {}", option, other));
    }
  }

  void settle_servers() {
    std::vector<Target>& targets = settings_.targets;
    if (targets.empty()) targets.push_back(parse_target(client::kDefaultAddress));
    for (; is_cluster_ && targets.size() > 1; targets.erase(targets.begin() + 1)) {
      targets[0].name = "cluster";
      targets[0].nodes.insert(targets[0].nodes.end(), targets[1].nodes.begin(),
                              targets[1].nodes.end());
    }
    require(targets.size() <= kMaxServers, fmt::format("at most {} servers", kMaxServers));
    for (const Target& target : targets) {
      require(target.nodes.size() * pace_.connections <= kMaxConnections,
              fmt::format("at most {} connections to all nodes together", kMaxConnections));
      require(target.nodes.size() == 1 || process_ids_.empty(),
              "--server-pid cannot be used with a cluster");
    }
    require(process_ids_.empty() || process_ids_.size() == targets.size(),
            "give one --server-pid for each --server");
    for (std::size_t index = 0; index < process_ids_.size(); ++index) {
      targets[index].process_id = process_ids_[index];
    }
    const client::Security security = security_.settle();
    const auto tls = security.tls ? std::make_shared<client::TlsContext>(*security.tls) : nullptr;
    for (Target& target : targets) {
      target.security = security;
      target.tls = tls;
    }
    if (targets.size() > 1 && !line_.given("--rounds") && !settings_.sweep) settings_.rounds = 3;
  }

  // What a pattern shows depends on the order of its requests, and on a cache that lacks its keys.
  void settle_pattern() {
    exclude("--pattern",
            {"--trace", "--keys", "--distribution", "--zipf", "--one-time", "--key-size",
             "--value-size", "--value-spread", "--values", "--ttl", "--writes", "--multi-get",
             "--warmup", "--warmup-requests", "--requests", "--sweep", "--rounds", "--preload"});
    workload_.look_aside = true;
    settings_.rounds = 1;
    if (!line_.given("--rate")) pace_.closed_loop = true;
    if (!line_.given("--connections")) pace_.connections = 1;
  }

  void make_pattern() {
    if (pace_.closed_loop && !line_.given("--pipeline")) pace_.pipeline = 8;
    const Target& first = settings_.targets.front();
    for (const Node& node : line_.given("--cache-size") ? std::vector<Node>{} : first.nodes) {
      auto figures = client::Client{node.text, std::chrono::seconds{2}, first.security}.stats();
      const auto limit = client::to_number<std::size_t>(figures.value["limit_maxbytes"]);
      require(limit > 0U, "--pattern needs --cache-size, since " + client::escape(node.text) +
                              " does not tell its own" + (figures ? "" : ": " + figures.message));
      cache_bytes_ += *limit;
    }
    try {
      workload_.trace = std::make_shared<const std::vector<Operation>>(
          trace_of_pattern(workload_.pattern, cache_bytes_, workload_.seed));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument{std::string{"--pattern: "} + error.what()};
    }
    pace_.requests = workload_.trace->size();
  }

  void settle_pace() {
    exclude("--closed-loop", {"--rate", "--arrivals", "--burst", "--sweep"});
    exclude("--sweep", {"--rounds", "--requests", "--trace"});
    exclude("--warmup", {"--warmup-requests"});
    require(!settings_.sweep || settings_.max_p99, "--sweep needs a limit, such as --max-p99 1ms");
    require(pace_.threads <= pace_.connections,
            "each thread needs a connection: raise --connections");
    require(pace_.rate <= kMaxRatePerThread * pace_.threads,
            "--rate is at most 10 million a thread; --closed-loop finds the peak");
    if (!line_.given("--pipeline")) {
      pace_.pipeline = pace_.closed_loop ? 1 : std::max(pace_.pipeline, pace_.burst);
    }
    require(pace_.burst <= pace_.pipeline, "a --burst must fit in the --pipeline");

    const bool counted = pace_.requests || line_.given("--trace") || line_.given("--pattern");
    if (!line_.given("--duration")) {
      if (counted) pace_.duration.reset();
      if (settings_.sweep) pace_.duration = 3s;
    }
    if (!line_.given("--warmup") && (counted || line_.given("--warmup-requests")))
      pace_.warmup = 0s;
  }

  void settle_workload() {
    exclude("--trace",
            {"--keys", "--distribution", "--zipf", "--one-time", "--key-size", "--value-size",
             "--value-spread", "--ttl", "--writes", "--multi-get", "--warmup"});
    exclude("--values", {"--value-size", "--value-spread", "--trace"});
    exclude("--preload", {"--no-preload"});
    require(line_.given("--pattern") || !line_.given("--cache-size"),
            "--cache-size is only for --pattern");
    if (line_.given("--zipf")) {
      require(!line_.given("--distribution") || workload_.distribution == Distribution::kZipf,
              "--zipf cannot be used with another --distribution");
      workload_.distribution = Distribution::kZipf;
    }
    if (workload_.look_aside && !line_.given("--writes")) workload_.write_share = 0;
    const bool has_key_set =
        !line_.given("--trace") && workload_.distribution != Distribution::kNew;
    if (!line_.given("--preload"))
      settings_.preload = has_key_set && !workload_.look_aside && !no_preload_;
    require(has_key_set || line_.given("--trace") || !settings_.preload,
            "--preload needs a fixed set of --keys");

    if (line_.given("--trace") && !line_.given("--key-prefix")) workload_.key_prefix = "t:";
    const std::size_t needed =
        workload_.key_prefix.size() + std::to_string(workload_.keys - 1).size();
    require(
        !line_.given("--key-size") || needed <= workload_.key_bytes,
        fmt::format("--key-size must be at least {} for this prefix and this many keys", needed));
  }

  void load_trace() {
    std::optional<std::uint64_t> wanted;
    if (pace_.requests) wanted = *pace_.requests + pace_.warmup_requests;
    try {
      std::ifstream file;
      if (trace_path_ != "-") file.open(trace_path_, std::ios::binary);
      require(!file.fail(), std::generic_category().message(errno));
      Trace trace = read_trace(trace_path_ == "-" ? std::cin : file, wanted);
      workload_.trace = std::make_shared<const std::vector<Operation>>(std::move(trace.requests));
      workload_.trace_preload =
          std::make_shared<const std::vector<Operation>>(std::move(trace.preload));
      settings_.preload |= trace.is_recording && !no_preload_;
      require(workload_.trace->size() > pace_.warmup_requests, "it ends within the warm-up");
    } catch (const std::exception& error) {
      throw std::invalid_argument{client::escape(trace_path_) + ": " + error.what()};
    }
    pace_.requests = workload_.trace->size() - pace_.warmup_requests;
  }

  CommandLine line_{"cuckoo-bench",
                    "Measures the latency and throughput of a memcached-compatible server.",
                    "Exit status: 0 done, 1 a limit missed, 2 bad options or trace, 3 requests "
                    "failed.\nIt writes to the server, so do not aim it at a cache that matters."};
  Settings settings_;
  Workload& workload_ = settings_.workload;
  Pace& pace_ = settings_.pace;
  client::SecurityOptions security_;
  std::vector<int> process_ids_;
  std::string trace_path_;
  std::size_t cache_bytes_ = 0;
  bool no_preload_ = false;
  bool is_cluster_ = false;
};

}  // namespace

std::optional<Settings> parse_options(int argc, const char* const* argv) {
  return Parser{}.parse(argc, argv);
}

}  // namespace cuckood::bench
