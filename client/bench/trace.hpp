#pragma once

#include <cstdint>
#include <iosfwd>
#include <vector>

#include "client/bench/settings.hpp"

namespace cuckood::bench {

// A trace is held in memory, at 24 bytes a request and about 80 a distinct key.
inline constexpr std::uint64_t kMaxTraceRequests = 200'000'000;

struct Trace {
  std::vector<Operation> requests;
  // Sets of the keys whose first request is a read with a size, so that it hit. The first that is
  // needed comes last.
  std::vector<Operation> preload;
  bool is_recording = false;
};

// Reads a trace in the CSV format of Twitter's cache traces, or only its first `wanted` requests:
//   timestamp, key, key size, value size, client, operation, TTL
// Throws std::runtime_error, naming the line, if it is malformed.
Trace read_trace(std::istream& input, std::optional<std::uint64_t> wanted);

}  // namespace cuckood::bench
