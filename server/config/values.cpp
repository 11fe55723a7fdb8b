#include "server/config/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>

#include "server/config/quantity.hpp"

namespace cuckood::server {
namespace {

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

// Takes "name[contents]:" from the front. memcached also has "tag_contents_:".
std::optional<std::string> take_bracketed(std::string_view& address, const std::string& name) {
  const std::string start = lowered(address.substr(0, name.size() + 1));
  if (start != name + '[' && start != name + '_') return std::nullopt;
  const std::size_t end = address.find(start.back() == '[' ? "]:" : "_:", start.size());
  if (end == std::string_view::npos) return std::nullopt;
  return lowered(
      std::exchange(address, address.substr(end + 2)).substr(start.size(), end - start.size()));
}

std::optional<protocol::Wire> take_wire(std::string_view& address) {
  const auto name = take_bracketed(address, "proto");
  if (!name) return std::nullopt;
  for (const auto& [known, wire] :
       {std::pair<std::string_view, protocol::Wire>{"ascii", protocol::Wire::kText},
        {"binary", protocol::Wire::kBinary},
        {"negotiating", protocol::Wire::kEither}}) {
    if (known.starts_with(*name)) return wire;
  }
  throw StartError{
      fmt::format("proto[] in -l takes ascii, binary or negotiating, not {}", in_quotes(*name))};
}

}  // namespace

std::string trimmed(std::string_view text) { return boost::trim_copy(std::string{text}); }

std::string lowered(std::string_view text) { return boost::to_lower_copy(trimmed(text)); }

std::string in_quotes(std::string_view text) { return fmt::format("{:?}", text); }

std::vector<std::string> split_lists(const std::vector<std::string>& lists,
                                     std::string_view separators) {
  std::vector<std::string> entries;
  for (const std::string& list : lists) {
    std::vector<std::string> parts;
    for (const std::string& part : boost::split(parts, list, boost::is_any_of(separators)))
      entries.push_back(trimmed(part));
  }
  std::erase(entries, "");
  return entries;
}

std::size_t times_switched(std::string_view name, const std::string& given) {
  const std::string word = lowered(given);
  if (word == "true" || word == "yes" || word == "on") return 1;
  if (word == "false" || word == "no" || word == "off" || word.empty()) return 0;
  if (word.size() == 1 && std::isdigit(word[0]) != 0) return word[0] - '0';
  if (name == "--verbose") return 1;  // memcached takes anything there.
  throw StartError{fmt::format("{} takes yes or no, not {}", name, in_quotes(word))};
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
  const ListenerKind kind{take_encryption(text), take_wire(text)};
  take_bracketed(text, "tag");  // Only memcached's proxy reads it.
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
  if (after_host.empty()) return {std::string{host}, default_port, kind};
  const std::string digits = trimmed(after_host.substr(1));
  const std::uint64_t port =
      digits == "-1" ? 0
                     : read_quantity("the port in -l", digits, Measure::kPlain, {0, UINT16_MAX});
  return {std::string{host}, static_cast<std::uint16_t>(port), kind};
}

PeerAddress read_peer_address(std::string_view option, std::string text) {
  constexpr std::uint16_t kUsualPort = 11211;
  if (text.starts_with("unix:")) text.erase(0, 5);
  // Taking a URL, a list or a variable for a name that nobody has would start the server cold.
  const bool is_path = text.find('/') != std::string::npos;
  const auto complaint = [&] {
    return StartError{
        fmt::format("{} takes one host:port, [IPv6 address]:port or path of a Unix socket, not {}",
                    option, in_quotes(text))};
  };
  if (text.find("://") != std::string::npos ||
      (!is_path && text.find_first_of(",;$") != std::string::npos))
    throw complaint();
  if (text.empty() || is_path) return {text};
  try {
    const ListenAddress address = read_listen_address(text, kUsualPort);
    if (address.port != 0) return {text, address};
  } catch (const StartError&) {
    throw complaint();
  }
  throw complaint();
}

}  // namespace cuckood::server
