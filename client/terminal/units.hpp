// Quantities as people type and read them.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace cuckood::client {

using Nanos = std::chrono::nanoseconds;

inline double to_seconds(Nanos time) { return std::chrono::duration<double>{time}.count(); }

// The parsers ignore case and spaces, and throw std::invalid_argument for what they cannot read or
// what lies outside `least` to `most`.

// "2500", "2,500", "2_500", "2.5k", "1M", "1e6".
std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most);
// "100", "100B", "4kB" (4,000), "4KiB" (4,096), "1MB".
std::uint64_t parse_bytes(std::string_view text, std::uint64_t least, std::uint64_t most);
// Megabytes, as the server's -m takes them: "512", "512m", "2g", "1.5GiB". All units are binary.
std::uint32_t parse_megabytes(std::string_view text);
// "250us", "1.5ms", "10s", "2m", "1h", "7d". A bare number is seconds.
Nanos parse_time(std::string_view text, Nanos least, Nanos most);
// As parse_time, for what the protocol counts in whole seconds.
std::chrono::seconds parse_ttl(std::string_view text);
// "10%" or "0.1".
double parse_share(std::string_view text);

std::string format_count(double count);      // 1,234,567
std::string format_short(double count);      // 1.23M
std::string format_bytes(double bytes);      // 1.5 MiB
std::string format_time(Nanos time);         // 1.25 ms
std::string format_seconds(double seconds);  // 3.5 h
std::string format_share(double share);      // 12.5%

}  // namespace cuckood::client
