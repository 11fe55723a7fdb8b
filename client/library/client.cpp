#include "client/library/client.hpp"

#include <optional>
#include <set>
#include <span>

#include "client/library/connection.hpp"
#include "client/library/text.hpp"

namespace cuckood::client {
namespace {

using Kind = Reply::Kind;
using detail::Connection;

// Some servers drop a connection whose command line is much longer than this many keys.
constexpr std::size_t kKeysPerGetLine = 100;

Item item_of(const Reply& reply) { return {std::string{reply.data}, reply.flags, reply.cas}; }

void queue_store(Connection& server, std::string_view verb, std::string_view key,
                 std::string_view data, const StoreOptions& options, const auto&... rest) {
  if (data.size() > kMaxValueBytes) {
    throw Failure{Status::kInvalidArgument, "a value may have 1 GiB at most"};
  }
  server.queue_keyed(verb, key, " ", options.flags, " ", to_exptime(options.ttl), " ", data.size(),
                     rest..., "\r\n", data);
}

Result<Item> read_item(Connection& server, std::string_view key) {
  const Reply reply = server.read();
  if (reply.kind == Kind::kEnd) return {{Status::kNotFound}};
  if (reply.kind != Kind::kValue || reply.key != key) reject(reply);
  Result<Item> result;
  result.value = item_of(reply);
  if (const Reply end = server.read(); end.kind != Kind::kEnd) reject(end);
  return result;
}

Outcome store(Connection& connection, std::string_view verb, std::string_view key,
              std::string_view data, const StoreOptions& options, const auto&... rest) {
  return connection.attempt([&](Connection& server) {
    queue_store(server, verb, key, data, options, rest...);
    return outcome_of(server.read());
  });
}

Result<std::uint64_t> count(Connection& connection, std::string_view verb, std::string_view key,
                            std::uint64_t amount) {
  return connection.attempt([&](Connection& server) -> Result<std::uint64_t> {
    server.queue_keyed(verb, key, " ", amount);
    const Reply reply = server.read();
    if (reply.kind == Kind::kNotFound) return {{Status::kNotFound}};
    const auto number = to_number<std::uint64_t>(trim(reply.line));
    if (!number) reject(reply);
    return {{}, *number};
  });
}

}  // namespace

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
    return read_item(server, key);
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
  return store(*connection_, "set", key, data, options);
}

Outcome Client::add(std::string_view key, std::string_view data, StoreOptions options) {
  return store(*connection_, "add", key, data, options);
}

Outcome Client::replace(std::string_view key, std::string_view data, StoreOptions options) {
  return store(*connection_, "replace", key, data, options);
}

Outcome Client::append(std::string_view key, std::string_view data) {
  return store(*connection_, "append", key, data, {});
}

Outcome Client::prepend(std::string_view key, std::string_view data) {
  return store(*connection_, "prepend", key, data, {});
}

Outcome Client::compare_and_set(std::string_view key, std::string_view data, std::uint64_t cas,
                                StoreOptions options) {
  return store(*connection_, "cas", key, data, options, " ", cas);
}

Outcome Client::remove(std::string_view key) { return run(Pipeline{}.remove(key)).front(); }

Outcome Client::touch(std::string_view key, std::chrono::seconds ttl) {
  return run(Pipeline{}.touch(key, ttl)).front();
}

Result<std::uint64_t> Client::increment(std::string_view key, std::uint64_t amount) {
  return count(*connection_, "incr", key, amount);
}

Result<std::uint64_t> Client::decrement(std::string_view key, std::uint64_t amount) {
  return count(*connection_, "decr", key, amount);
}

std::vector<Result<Item>> Client::run(const Pipeline& pipeline) {
  using Verb = Pipeline::Step::Verb;
  const std::vector<Pipeline::Step>& steps = pipeline.steps_;
  std::vector<Result<Item>> results(steps.size());
  std::size_t answered = 0;
  const Outcome outcome = connection_->attempt([&](Connection& server) {
    for (std::size_t i = 0; const auto& [verb, key, data, options] : steps) {
      try {
        if (verb == Verb::kGet) server.queue_keyed("gets", key);
        if (verb == Verb::kSet) queue_store(server, "set", key, data, options);
        if (verb == Verb::kRemove) server.queue_keyed("delete", key);
        if (verb == Verb::kTouch) server.queue_keyed("touch", key, " ", to_exptime(options.ttl));
      } catch (const Failure& invalid) {
        results[i] = {{invalid.status, invalid.what()}};
      }
      ++i;
    }
    for (; answered < steps.size(); ++answered) {
      if (results[answered].failed()) continue;
      results[answered] = steps[answered].verb == Verb::kGet
                              ? read_item(server, steps[answered].key)
                              : Result<Item>{outcome_of(server.read())};
    }
    return Outcome{};
  });
  for (Result<Item>& unanswered : std::span{results}.subspan(answered)) {
    if (!unanswered.failed()) unanswered = {outcome};
  }
  return results;
}

}  // namespace cuckood::client
