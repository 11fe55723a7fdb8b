// What to send and how fast. The defaults are those of the command line.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/bench/sample_values.hpp"
#include "client/library/address.hpp"
#include "client/library/tls.hpp"
#include "client/terminal/units.hpp"

namespace cuckood::bench {

using client::Nanos;

inline constexpr std::uint32_t kMaxBenchValueBytes = 128 << 20;

enum class Verb : std::uint8_t { kGet, kSet, kAdd, kReplace, kDelete };

// One thing to do to one key. Keys are numbers until they are written out.
struct Operation {
  std::uint64_t key;
  std::uint32_t value_bytes;  // For a read, the size to refill with.
  std::int32_t exptime;
  std::uint8_t key_bytes;
  Verb verb;
  bool counts = true;  // Otherwise it is tallied with the warm-up.
};

struct WeightedSize {
  std::uint32_t least;
  std::uint32_t most;
  double weight;
};

enum class Distribution { kUniform, kZipf, kSequential, kNew };
enum class Protocol { kText, kGets, kMeta, kBinary };

struct Workload {
  std::uint64_t keys = 100'000;
  std::string key_prefix = "key:";
  std::uint32_t key_bytes = 20;
  Distribution distribution = Distribution::kUniform;
  double zipf_exponent = 1;
  double one_time_share = 0;
  double write_share = 0.1;
  std::uint32_t min_value_bytes = 100;
  std::uint32_t max_value_bytes = 100;
  std::vector<WeightedSize> weighted_sizes;  // If any, they lie between those two.
  bool log_uniform_sizes = true;
  std::shared_ptr<const SampleValues> values;  // If set, in the place of those four.
  std::chrono::seconds min_ttl{0};
  std::chrono::seconds max_ttl{0};
  std::uint32_t keys_per_read = 1;
  Protocol protocol = Protocol::kText;
  bool look_aside = false;
  bool verify = false;
  std::uint64_t seed = 1;
  // Which run this is on its server, so that "new" keys are new to the server too.
  std::uint64_t run_number = 0;
  // If set, it takes the place of the choice of keys, verbs, sizes and TTLs.
  std::shared_ptr<const std::vector<Operation>> trace;
  std::shared_ptr<const std::vector<Operation>> trace_preload;
  std::string pattern;  // What the trace was made from, unless it was read.
};

struct Pace {
  bool closed_loop = false;
  double rate = 10'000;  // Requests a second, in an open loop.
  bool poisson = true;
  std::uint32_t burst = 1;
  // Closed loop: requests in a batch. Open loop: the most in flight on a connection.
  std::uint32_t pipeline = 1024;
  std::uint32_t connections = 50;  // To each node.
  std::uint32_t threads = 1;
  Nanos warmup = std::chrono::seconds{1};
  std::uint64_t warmup_requests = 0;
  // After the warm-up, a run ends at the first of these two. At least one is set.
  std::optional<Nanos> duration = std::chrono::seconds{10};
  std::optional<std::uint64_t> requests;
  Nanos timeout = std::chrono::seconds{5};
  Nanos max_outage = std::chrono::seconds{30};  // With no node to be had.
};

struct Node {
  std::string text;  // Its address as it was given.
  client::Address address;
};

// A server, or several that share the keys.
struct Target {
  std::string name;  // Escaped.
  std::vector<Node> nodes;
  std::optional<int> process_id;
  client::Security security;
  std::shared_ptr<const client::TlsContext> tls;  // Made once from `security`, or null.
};

struct Settings {
  std::vector<Target> targets;
  Workload workload;
  Pace pace;
  bool preload = true;
  bool sweep = false;
  std::uint32_t rounds = 1;
  std::optional<Nanos> max_p99;
  std::optional<double> min_hit_ratio;
  std::string json_path;
  std::string html_path;
  std::string command_line;  // Escaped.
  std::string date;          // Of the start, in ISO 8601.
};

// One thread's part of a run.
struct Share {
  std::uint32_t index = 0;
  std::uint32_t count = 1;

  [[nodiscard]] std::uint64_t of(std::uint64_t total) const {
    return total / count + (index < total % count ? 1 : 0);
  }
};

}  // namespace cuckood::bench
