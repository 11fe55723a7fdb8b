#include "client/library/address.hpp"

#include <sys/un.h>

#include "client/library/failure.hpp"
#include "client/library/text.hpp"

namespace cuckood::client {

Address Address::parse(std::string_view text) {
  text = trim(text);
  const auto invalid = [text](const std::string& reason) {
    return Failure{Status::kInvalidArgument, "bad address " + quote(text) + ": " + reason};
  };
  if (text.empty() || text.find("://") != std::string_view::npos) {
    throw invalid("give host:port, or the path of a Unix socket");
  }
  if (text.find('/') != std::string_view::npos) {
    if (text.size() >= sizeof(sockaddr_un::sun_path)) throw invalid("the path is too long");
    return {.path = std::string{text}};
  }

  std::string_view host = text;
  std::string_view port = "11211";
  if (text.starts_with('[')) {
    std::string_view rest = text.substr(1);
    host = take_until(rest, ']');
    if (rest.starts_with(':')) {
      port = rest.substr(1);
    } else if (!rest.empty() || !text.ends_with(']')) {
      throw invalid("write an IPv6 address as [::1]:11211");
    }
  } else if (to_number<std::uint64_t>(text)) {
    host = {};
    port = text;
  } else if (const std::size_t colon = text.find(':');
             colon != std::string_view::npos && colon == text.rfind(':')) {
    host = text.substr(0, colon);
    port = text.substr(colon + 1);
  }
  const auto number = to_number<std::uint16_t>(port);
  if (!number || *number == 0) throw invalid("the port must be from 1 to 65535");
  return {.host = std::string{host.empty() ? "127.0.0.1" : host}, .port = *number};
}

}  // namespace cuckood::client
