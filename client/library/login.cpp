#include "client/library/login.hpp"

#include "client/library/request.hpp"
#include "client/library/text.hpp"
#include "protocol/reply.hpp"

namespace cuckood::client {

void check_login(const Security& security) {
  if (security.user.empty() != security.password.empty()) {
    throw Failure{Status::kInvalidArgument, "a login needs both a user and a password"};
  }
  if (security.user.find(' ') != std::string::npos) {
    throw Failure{Status::kInvalidArgument, "the user " + quote(security.user) + " holds a space"};
  }
}

// A server that wants no login takes this for an ordinary set. As it has already expired, nobody
// can read the password back.
void write_text_login(Bytes& output, const Security& security) {
  write(output, "set cuckood:login 0 -1 ", security.user.size() + 1 + security.password.size(),
        "\r\n", security.user, " ", security.password, "\r\n");
}

void expect_logged_in(const Reply& reply) {
  if (reply.kind == Reply::Kind::kDone) return;
  if (reply.kind != Reply::Kind::kError) throw unexpected_reply(reply.line);
  throw Failure{Status::kDenied, "the server answered the login with " + quote(reply.line)};
}

void expect_admitted(const Reply& reply) {
  if (reply.kind != Reply::Kind::kError || !reply.line.starts_with("CLIENT_ERROR")) return;
  if (trim(protocol::kTlsRequired) == reply.line) {
    throw Failure{Status::kDenied, "the server wants TLS"};
  }
  // Before a login, a set is taken for one, and there are several ways for that to fail.
  if (reply.line.find("auth") != std::string_view::npos) {
    throw Failure{Status::kDenied, "the server wants a login"};
  }
}

}  // namespace cuckood::client
