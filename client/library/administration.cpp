// The calls of Client that are about the whole server.
#include "client/library/key_dump.hpp"
#include "client/library/text.hpp"

namespace cuckood::client {
namespace {

using detail::Connection;
using Figures = std::map<std::string, std::string>;

Outcome command(Connection& connection, const auto&... words) {
  return connection.attempt([&](Connection& server) {
    server.queue(words...);
    return outcome_of(server.read());
  });
}

std::string text_of(const Figures& figures, const std::string& name) {
  const auto found = figures.find(name);
  return found == figures.end() ? "" : found->second;
}

std::uint64_t count_of(const Figures& figures, const std::string& name) {
  return to_number<std::uint64_t>(text_of(figures, name)).value_or(0);
}

double share_of(const Figures& figures, const std::string& name) {
  const double share = to_number<double>(text_of(figures, name)).value_or(0);
  return share >= 0 && share <= 1 ? share : 0;
}

PrefixGroup group_of(const Figures& figures, const std::string& start) {
  return {.name = percent_decode(text_of(figures, start + "name")),
          .items = count_of(figures, start + "items"),
          .bytes = count_of(figures, start + "bytes"),
          .reads = count_of(figures, start + "reads"),
          .evictions = count_of(figures, start + "evictions"),
          .hit_ratio = share_of(figures, start + "hit_ratio"),
          .unread_share = share_of(figures, start + "unread_share")};
}

}  // namespace

Outcome Client::flush(std::chrono::seconds delay) {
  return connection_->attempt([&](Connection& server) {
    server.queue("flush_all ", to_exptime(delay));
    return outcome_of(server.read());
  });
}

Outcome Client::delete_prefix(std::string_view prefix) {
  return connection_->attempt([&](Connection& server) {
    // The server would take it for the option, and never answer.
    if (prefix == "noreply")
      throw Failure{Status::kInvalidArgument, "the prefix cannot be \"noreply\""};
    server.queue_keyed("delete_prefix", prefix);
    return outcome_of(server.read());
  });
}

Outcome Client::set_memory_limit(std::uint32_t megabytes) {
  return command(*connection_, "cache_memlimit ", megabytes);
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

Result<Figures> Client::stats(std::string_view group) {
  return connection_->attempt(
      [&](Connection& server) { return Result<Figures>{{}, server.stats(group)}; });
}

Result<HitRatioCurve> Client::curve() {
  const Result<Figures> figures = stats("curve");
  if (!figures) return {figures};
  HitRatioCurve curve{.has_enough_samples = text_of(*figures, "curve_status") == "ok",
                      .is_for_ram_only = text_of(*figures, "curve_scope") == "ram_only",
                      .reads = count_of(*figures, "curve_reads"),
                      .seconds = count_of(*figures, "curve_seconds")};
  for (const int percent : {25, 50, 100, 200, 400})
    curve.hit_ratios[percent] = share_of(*figures, "hit_ratio_" + std::to_string(percent));
  return {{}, curve};
}

Result<PrefixReport> Client::prefixes(std::string_view under) {
  return connection_->attempt([&](Connection& server) -> Result<PrefixReport> {
    const Figures figures = server.stats("prefixes", under);
    PrefixReport report{.ungrouped = group_of(figures, "ungrouped_"),
                        .total = group_of(figures, "total_"),
                        .bytes_error = count_of(figures, "bytes_error"),
                        .reads_error = count_of(figures, "reads_error"),
                        .evictions_error = count_of(figures, "evictions_error")};
    while (true) {
      const std::string start = "prefix_" + std::to_string(report.groups.size() + 1) + "_";
      if (!figures.contains(start + "name")) return {{}, report};
      report.groups.push_back(group_of(figures, start));
    }
  });
}

Result<std::vector<ConnectionInfo>> Client::clients() {
  const Result<Figures> figures = stats("conns");
  Result<std::vector<ConnectionInfo>> clients{figures};
  for (const auto& [name, state] : *figures) {
    if (!name.ends_with(":state") || state == "conn_listening") continue;
    const std::string start = name.substr(0, name.find(':') + 1);
    clients.value.push_back({.socket = to_number<int>(name.substr(0, name.find(':'))).value_or(-1),
                             .address = text_of(*figures, start + "addr"),
                             .user = percent_decode(text_of(*figures, start + "user")),
                             .idle_seconds = count_of(*figures, start + "secs_since_last_cmd"),
                             .requests = count_of(*figures, start + "requests"),
                             .bytes_read = count_of(*figures, start + "bytes_read"),
                             .bytes_written = count_of(*figures, start + "bytes_written")});
  }
  return clients;
}

Outcome Client::for_each_key(const std::function<bool(const KeyInfo&)>& visit) {
  const auto take = [&](std::string_view line) {
    return visit({percent_decode(field_of(line, "key=")),
                  to_number<std::uint32_t>(field_of(line, "exp=")).value_or(0),
                  to_number<std::uint64_t>(field_of(line, "size=")).value_or(0)});
  };
  detail::KeyDump dump{*connection_};
  return connection_->attempt([&](Connection& server) {
    dump.run(take, server.timeout());
    return Outcome{};
  });
}

std::string_view WatchEvent::field(std::string_view name) const {
  return field_of(line, std::string{name} + '=');
}

std::string WatchEvent::key() const { return percent_decode(field("key")); }

std::uint64_t WatchEvent::skipped() const {
  return line.starts_with("skipped=") ? to_number<std::uint64_t>(field("skipped")).value_or(0) : 0;
}

Outcome Client::watch(const std::vector<std::string>& kinds,
                      const std::function<bool(const WatchEvent&)>& visit,
                      const std::function<bool()>& when_quiet) {
  return connection_->attempt([&](Connection& server) {
    std::string request = "watch";
    for (const std::string& kind : kinds) {
      check_key(kind);
      request += ' ' + kind;
    }
    server.queue(request);
    if (const Reply reply = server.read(); reply.line != "OK") reject(reply);
    for (bool goes_on = true; goes_on;) {
      const auto reply = server.read_within(std::chrono::milliseconds{100});
      goes_on = reply ? visit({reply->line}) : !when_quiet || when_quiet();
    }
    server.close();
    return Outcome{};
  });
}

}  // namespace cuckood::client
