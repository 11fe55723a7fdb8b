#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cuckood::server {

// What a number measures, which decides the units that may follow it.
enum class Measure : std::uint8_t { kPlain, kOctal, kCount, kSeconds, kBytes, kMebibytes };

// Sizes are in bytes here, whatever a bare number means.
struct Range {
  std::uint64_t least;
  std::uint64_t most;
  // Wider where memcached goes further, and clients cannot tell that we take the nearest in range.
  std::uint64_t least_tolerated = least;
  std::uint64_t most_tolerated = most;
};

// Reads all of "2k", "1.5g", "5m", "1e3" or "0x10", and returns a number that the range tolerates.
// A size is rounded down to bytes; anything else must be whole. Throws StartError, naming `option`.
[[nodiscard]] std::uint64_t read_quantity(std::string_view option, std::string_view text,
                                          Measure measure, Range range);

// In a form that read_quantity() takes.
[[nodiscard]] std::string quantity_text(std::uint64_t number, Measure measure);

}  // namespace cuckood::server
