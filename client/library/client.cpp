#include "client/library/client.hpp"

#include <optional>
#include <set>

#include "client/library/login.hpp"
#include "client/library/request.hpp"
#include "client/library/socket.hpp"
#include "client/library/text.hpp"

namespace cuckood::client {
namespace {

using Kind = Reply::Kind;
using Statistics = std::map<std::string, std::string>;

// Some servers drop a connection whose command line is much longer than this many keys.
constexpr std::size_t kKeysPerGetLine = 100;
constexpr std::size_t kMaxStatistics = 1'000'000;
constexpr std::chrono::milliseconds kMaxTimeout = std::chrono::years{1};

// What a reply that carries no value says.
Outcome outcome_of(const Reply& reply) {
  switch (reply.kind) {
    case Kind::kDone:
      return {};
    case Kind::kNotFound:
      return {Status::kNotFound};
    case Kind::kNotStored:
      return {Status::kNotStored};
    case Kind::kChanged:
      return {Status::kChanged};
    case Kind::kError:
      return {Status::kServerError, "the server answered " + quote(reply.line)};
    default:
      throw unexpected_reply(reply.line);
  }
}

// For a reply that is not the one that the request was after.
[[noreturn]] void reject(const Reply& reply) {
  if (reply.kind != Kind::kError) throw unexpected_reply(reply.line);
  throw Failure{Status::kServerError, outcome_of(reply).message};
}

Item item_of(const Reply& reply) { return {std::string{reply.data}, reply.flags, reply.cas}; }

std::string percent_decode(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '%') {
      const char* const digits = text.data() + at + 1;
      if (at + 2 >= text.size() ||
          std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) {
        throw unexpected_reply(text);
      }
      at += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

KeyInfo parse_key_info(std::string_view line) {
  KeyInfo info;
  while (!line.empty()) {
    std::string_view value = take_until(line, ' ');
    const std::string_view name = take_until(value, '=');
    if (name == "key") info.key = percent_decode(value);
    if (name == "exp") info.expires_at = to_number<std::uint32_t>(value).value_or(0);
    if (name == "size") info.bytes = to_number<std::uint64_t>(value).value_or(0);
  }
  return info;
}

}  // namespace

class Client::Connection {
 public:
  Connection(std::string_view address, std::chrono::milliseconds timeout, Security security)
      : address_{address},
        timeout_{std::clamp(timeout, {}, kMaxTimeout)},
        security_{std::move(security)} {}

  // Runs `exchange`, which queues requests and reads their replies, and makes a value of a Failure.
  template <typename Exchange>
  auto attempt(const Exchange& exchange) -> decltype(exchange(*this)) {
    // Only an exchange that ran to its end leaves the connection fit for another.
    if (std::exchange(unfinished_, true) || (socket_ && socket_->spoiled())) close();
    restart_timeout();
    decltype(exchange(*this)) result;
    try {
      result = exchange(*this);
      unfinished_ = !input_.empty() || !output_.empty();
    } catch (const Failure& failure) {
      result.status = failure.status;
      result.message = failure.what();
    }
    if (unfinished_ || result.failed()) close();
    return result;
  }

  void restart_timeout() { deadline_ = Clock::now() + timeout_; }

  void close() {
    socket_.reset();
    input_ = {};
    output_ = {};
  }

  void queue(const auto&... parts) { write(output_, parts..., "\r\n"); }

  void queue_keyed(std::string_view verb, std::string_view key, const auto&... rest) {
    check_key(key);
    queue(verb, " ", key, rest...);
  }

  void queue_store(std::string_view verb, std::string_view key, std::string_view data,
                   const StoreOptions& options, const auto&... rest) {
    if (data.size() > kMaxValueBytes) {
      throw Failure{Status::kInvalidArgument, "a value may have 1 GiB at most"};
    }
    queue_keyed(verb, key, " ", options.flags, " ", to_exptime(options.ttl), " ", data.size(),
                rest..., "\r\n", data);
  }

  Reply read() {
    if (!socket_) connect();
    const Reply reply = socket_->await_reply(output_, input_, parse_text_reply, deadline_);
    expect_admitted(reply);
    return reply;
  }

  Result<Item> read_item(std::string_view key) {
    const Reply reply = read();
    if (reply.kind == Kind::kEnd) return {{Status::kNotFound}};
    if (reply.kind != Kind::kValue || reply.key != key) reject(reply);
    Result<Item> result;
    result.value = item_of(reply);
    if (const Reply end = read(); end.kind != Kind::kEnd) reject(end);
    return result;
  }

  Outcome store(std::string_view verb, std::string_view key, std::string_view data,
                const StoreOptions& options, const auto&... rest) {
    return attempt([&](Connection&) {
      queue_store(verb, key, data, options, rest...);
      return outcome_of(read());
    });
  }

  Result<std::uint64_t> count(std::string_view verb, std::string_view key, std::uint64_t amount) {
    return attempt([&](Connection&) -> Result<std::uint64_t> {
      queue_keyed(verb, key, " ", amount);
      const Reply reply = read();
      if (reply.kind == Kind::kNotFound) return {{Status::kNotFound}};
      const auto number = to_number<std::uint64_t>(trim(reply.line));
      if (!number) reject(reply);
      return {{}, *number};
    });
  }

 private:
  void connect() {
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

  std::string address_;
  std::chrono::milliseconds timeout_;
  Security security_;
  Clock::time_point deadline_;
  bool unfinished_ = false;
  std::optional<Socket> socket_;
  Bytes input_;
  Bytes output_;
};

Pipeline& Pipeline::get(std::string_view key) {
  steps_.push_back({Step::Verb::kGet, std::string{key}});
  return *this;
}

Pipeline& Pipeline::set(std::string_view key, std::string_view data, StoreOptions options) {
  steps_.push_back({Step::Verb::kSet, std::string{key}, std::string{data}, options});
  return *this;
}

Pipeline& Pipeline::remove(std::string_view key) {
  steps_.push_back({Step::Verb::kRemove, std::string{key}});
  return *this;
}

Pipeline& Pipeline::touch(std::string_view key, std::chrono::seconds ttl) {
  steps_.push_back({Step::Verb::kTouch, std::string{key}, {}, {.ttl = ttl}});
  return *this;
}

Client::Client(std::string_view address, std::chrono::milliseconds timeout, Security security)
    : connection_{std::make_unique<Connection>(address, timeout, std::move(security))} {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

Result<Item> Client::get(std::string_view key) {
  return connection_->attempt([&](Connection& server) {
    server.queue_keyed("gets", key);
    return server.read_item(key);
  });
}

Result<std::map<std::string, Item>> Client::get_many(const std::vector<std::string>& keys) {
  return connection_->attempt([&](Connection& server) {
    const std::set<std::string_view> wanted{keys.begin(), keys.end()};
    std::size_t lines = 0;
    for (auto key = wanted.begin(); key != wanted.end(); ++lines) {
      std::string line = "gets";
      for (std::size_t count = 0; count < kKeysPerGetLine && key != wanted.end(); ++count, ++key) {
        check_key(*key);
        line.append(" ").append(*key);
      }
      server.queue(line);
    }
    Result<std::map<std::string, Item>> found;
    while (lines > 0) {
      const Reply reply = server.read();
      if (reply.kind == Kind::kEnd) {
        --lines;
      } else if (reply.kind == Kind::kValue && wanted.contains(reply.key)) {
        found.value.emplace(reply.key, item_of(reply));
      } else {
        reject(reply);
      }
    }
    return found;
  });
}

Outcome Client::set(std::string_view key, std::string_view data, StoreOptions options) {
  return connection_->store("set", key, data, options);
}

Outcome Client::add(std::string_view key, std::string_view data, StoreOptions options) {
  return connection_->store("add", key, data, options);
}

Outcome Client::replace(std::string_view key, std::string_view data, StoreOptions options) {
  return connection_->store("replace", key, data, options);
}

Outcome Client::append(std::string_view key, std::string_view data) {
  return connection_->store("append", key, data, {});
}

Outcome Client::prepend(std::string_view key, std::string_view data) {
  return connection_->store("prepend", key, data, {});
}

Outcome Client::compare_and_set(std::string_view key, std::string_view data, std::uint64_t cas,
                                StoreOptions options) {
  return connection_->store("cas", key, data, options, " ", cas);
}

Outcome Client::remove(std::string_view key) { return run(Pipeline{}.remove(key)).front(); }

Outcome Client::touch(std::string_view key, std::chrono::seconds ttl) {
  return run(Pipeline{}.touch(key, ttl)).front();
}

Result<std::uint64_t> Client::increment(std::string_view key, std::uint64_t amount) {
  return connection_->count("incr", key, amount);
}

Result<std::uint64_t> Client::decrement(std::string_view key, std::uint64_t amount) {
  return connection_->count("decr", key, amount);
}

std::vector<Result<Item>> Client::run(const Pipeline& pipeline) {
  using Verb = Pipeline::Step::Verb;
  std::vector<Result<Item>> results;
  const Outcome outcome = connection_->attempt([&](Connection& server) {
    for (const auto& [verb, key, data, options] : pipeline.steps_) {
      if (verb == Verb::kGet) server.queue_keyed("gets", key);
      if (verb == Verb::kSet) server.queue_store("set", key, data, options);
      if (verb == Verb::kRemove) server.queue_keyed("delete", key);
      if (verb == Verb::kTouch) server.queue_keyed("touch", key, " ", to_exptime(options.ttl));
    }
    for (const Pipeline::Step& step : pipeline.steps_) {
      results.push_back(step.verb == Verb::kGet ? server.read_item(step.key)
                                                : Result<Item>{outcome_of(server.read())});
    }
    return Outcome{};
  });
  results.resize(pipeline.steps_.size(), {outcome});
  return results;
}

Outcome Client::flush(std::chrono::seconds delay) {
  return connection_->attempt([&](Connection& server) {
    server.queue("flush_all ", to_exptime(delay));
    return outcome_of(server.read());
  });
}

Result<std::string> Client::version() {
  return connection_->attempt([](Connection& server) -> Result<std::string> {
    server.queue("version");
    const Reply reply = server.read();
    std::string_view words = reply.line;
    if (take_until(words, ' ') != "VERSION") reject(reply);
    return {{}, std::string{words}};
  });
}

Result<Statistics> Client::stats(std::string_view group) {
  return connection_->attempt([&](Connection& server) {
    if (group.empty()) {
      server.queue("stats");
    } else {
      server.queue_keyed("stats", group);
    }
    Result<Statistics> figures;
    for (Reply reply = server.read(); reply.kind != Kind::kEnd; reply = server.read()) {
      if (group == "reset" && reply.line == "RESET") break;
      std::string_view words = reply.line;
      if (take_until(words, ' ') != "STAT" || figures->size() == kMaxStatistics) reject(reply);
      const std::string_view name = take_until(words, ' ');
      figures.value.emplace(name, words);
    }
    return figures;
  });
}

Outcome Client::for_each_key(const std::function<bool(const KeyInfo&)>& visit) {
  return connection_->attempt([&](Connection& server) {
    server.queue("lru_crawler metadump all");
    Reply reply = server.read();
    if (reply.line == "OK") reply = server.read();  // Older servers start with the first key.
    for (; reply.kind != Kind::kEnd; reply = server.read()) {
      if (!reply.line.starts_with("key=")) reject(reply);
      if (!visit(parse_key_info(reply.line))) {
        server.close();  // The only way to stop a listing.
        break;
      }
      server.restart_timeout();
    }
    return Outcome{};
  });
}

}  // namespace cuckood::client
