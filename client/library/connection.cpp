#include "client/library/connection.hpp"

#include "client/library/login.hpp"
#include "client/library/text.hpp"

namespace cuckood::client {

Outcome outcome_of(const Reply& reply) {
  switch (reply.kind) {
    case Reply::Kind::kDone:
      return {};
    case Reply::Kind::kNotFound:
      return {Status::kNotFound};
    case Reply::Kind::kNotStored:
      return {Status::kNotStored};
    case Reply::Kind::kChanged:
      return {Status::kChanged};
    case Reply::Kind::kError:
      return {Status::kServerError, "the server answered " + quote(reply.line)};
    default:
      throw unexpected_reply(reply.line);
  }
}

void reject(const Reply& reply) {
  if (reply.kind != Reply::Kind::kError) throw unexpected_reply(reply.line);
  throw Failure{Status::kServerError, outcome_of(reply).message};
}

namespace detail {

Connection::Connection(std::string_view address, std::chrono::milliseconds timeout,
                       Security security)
    : address_{address},
      timeout_{std::clamp<std::chrono::milliseconds>(timeout, {}, std::chrono::years{1})},
      security_{std::move(security)} {}

void Connection::close() {
  socket_.reset();
  input_ = {};
  output_ = {};
}

void Connection::connect() {
  check_login(security_);
  std::optional<TlsContext> tls;
  if (security_.tls) tls.emplace(*security_.tls);
  socket_.emplace(Address::parse(address_), tls ? &*tls : nullptr, deadline_);
  if (security_.user.empty()) return;
  // The requests wait for its answer: after a refusal, a set would be taken for another login.
  Bytes login;
  write_text_login(login, security_);
  expect_logged_in(socket_->await_reply(login, input_, parse_text_reply, deadline_));
}

Reply Connection::read() {
  if (!socket_) connect();
  const Reply reply = socket_->await_reply(output_, input_, parse_text_reply, deadline_);
  expect_admitted(reply);
  return reply;
}

std::optional<Reply> Connection::read_within(std::chrono::milliseconds patience) try {
  deadline_ = Clock::now() + patience;
  return read();
} catch (const Failure& failure) {
  if (failure.status != Status::kTimeout) throw;
  return std::nullopt;
}

std::map<std::string, std::string> Connection::stats(std::string_view group,
                                                     std::string_view argument) {
  constexpr std::size_t kMaxStatistics = 1'000'000;
  for (const std::string_view word : {group, argument}) {
    if (!word.empty()) check_key(word);
  }
  queue("stats", group.empty() ? "" : " ", group, argument.empty() ? "" : " ", argument);
  std::map<std::string, std::string> figures;
  for (Reply reply = read(); reply.kind != Reply::Kind::kEnd; reply = read()) {
    if (group == "reset" && reply.line == "RESET") break;
    std::string_view words = reply.line;
    if (take_until(words, ' ') != "STAT" || figures.size() == kMaxStatistics) reject(reply);
    const std::string_view name = take_until(words, ' ');
    figures.emplace(name, words);
  }
  return figures;
}

}  // namespace detail
}  // namespace cuckood::client
