#include "server/config/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <ranges>

namespace cuckood::server {
namespace {

std::string in_units(std::uint64_t bytes) {
  constexpr std::string_view kUnits = "kmgt";
  std::size_t unit = 0;
  for (bytes /= 1024; bytes % 1024 == 0 && unit + 1 < kUnits.size(); bytes /= 1024) ++unit;
  return fmt::format("{}{}", bytes, kUnits[unit]);
}

// 0 if it is no unit.
std::uint64_t bytes_in(std::string_view suffix) {
  if (suffix == "b") return 1;
  const std::size_t power = std::string_view{"kmgt"}.find(suffix.front());
  const std::string_view rest = suffix.substr(1);
  const bool is_unit = power != std::string_view::npos &&
                       (rest.empty() || rest == "b" || rest == "i" || rest == "ib");
  return is_unit ? std::uint64_t{1024} << (10 * power) : 0;
}

Encryption take_encryption(std::string_view& address) {
  for (const auto& [prefix, encryption] :
       {std::pair<std::string_view, Encryption>{"notls:", Encryption::kNone},
        {"btls:", Encryption::kBasicTls},
        {"mtls:", Encryption::kMutualTls}}) {
    if (lowered(address.substr(0, prefix.size())) != prefix) continue;
    address.remove_prefix(prefix.size());
    return encryption;
  }
  return Encryption::kTls;
}

}  // namespace

std::string trimmed(std::string_view text) { return boost::trim_copy(std::string{text}); }

std::string lowered(std::string_view text) { return boost::to_lower_copy(trimmed(text)); }

std::string in_quotes(std::string_view text) { return fmt::format("{:?}", text); }

std::vector<std::string> split_lists(const std::vector<std::string>& lists) {
  std::vector<std::string> entries;
  for (const std::string& list : lists) {
    for (const auto entry : std::views::split(list, ',')) {
      entries.push_back(trimmed({entry.begin(), entry.end()}));
    }
  }
  std::erase(entries, "");
  return entries;
}

std::uint64_t read_number(std::string_view option, std::string_view text, Range range, int base) {
  const std::string digits = trimmed(text);
  const char* last = digits.data() + digits.size();
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), last, number, base);
  if (error == std::errc{} && end == last && number >= range.least && number <= range.most) {
    return number;
  }
  const std::string wanted =
      base == 8 ? fmt::format("an octal number up to {:o}", range.most)
                : fmt::format("a whole number from {} to {}", range.least, range.most);
  throw StartError{fmt::format("{} takes {}, not {}", option, wanted, in_quotes(digits))};
}

std::uint64_t read_size(std::string_view option, std::string_view text, std::uint64_t unit,
                        Range range) {
  const std::string size = lowered(text);
  const char* last = size.data() + size.size();
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(size.data(), last, count);
  if (end != last) unit = bytes_in(trimmed({end, last}));
  if (error == std::errc{} && unit != 0 && count <= range.most / unit &&
      count * unit >= range.least) {
    return count * unit;
  }
  throw StartError{fmt::format("{} takes a whole size from {} to {}, not {}", option,
                               in_units(range.least), in_units(range.most),
                               in_quotes(trimmed(text)))};
}

// memcached numbers the versions from TLS 1.0, and prints their names.
bool is_version_1_3(const std::optional<std::string>& ssl_min_version) {
  const std::string name = lowered(ssl_min_version.value_or("2"));
  if (name == "2" || name == "1.2" || name == "tlsv1.2") return false;
  if (name == "3" || name == "1.3" || name == "tlsv1.3") return true;
  throw StartError{fmt::format(
      "-o ssl_min_version takes 2 (TLS 1.2) or 3 (TLS 1.3), not {}; older versions are unsafe",
      in_quotes(*ssl_min_version))};
}

bool is_der(const std::optional<std::string>& ssl_keyformat) {
  const std::string name = lowered(ssl_keyformat.value_or("1"));
  if (name == "1" || name == "pem") return false;
  if (name == "2" || name == "der") return true;
  throw StartError{
      fmt::format("-o ssl_keyformat takes 1 (PEM) or 2 (DER), not {}", in_quotes(*ssl_keyformat))};
}

ListenAddress read_listen_address(std::string_view text, std::uint16_t default_port) {
  const std::string_view whole = text;
  const Encryption encryption = take_encryption(text);
  std::string_view host = text;
  std::string_view after_host;
  if (const std::size_t bracket = text.find(']'); text.starts_with('[') && bracket != text.npos) {
    host = text.substr(1, bracket - 1);
    after_host = text.substr(bracket + 1);
  } else if (std::ranges::count(text, ':') == 1) {
    host = text.substr(0, text.find(':'));
    after_host = text.substr(host.size());
  }
  if (host.empty() || host.find_first_of("[] ") != host.npos ||
      (!after_host.empty() && !after_host.starts_with(':'))) {
    throw StartError{fmt::format(
        "-l takes a host, host:port or [IPv6 address]:port, with commas between several, not {}",
        in_quotes(whole))};
  }
  if (after_host.empty()) return {std::string{host}, default_port, encryption};
  const auto port = read_number("the port in -l", after_host.substr(1), {1, UINT16_MAX});
  return {std::string{host}, static_cast<std::uint16_t>(port), encryption};
}

}  // namespace cuckood::server
