#pragma once

#include <mutex>
#include <vector>

#include "server/stats/service_times.hpp"
#include "server/stats/top_keys.hpp"
#include "store/base/key_sample.hpp"
#include "store/base/named_counts.hpp"
#include "store/base/relaxed.hpp"
#include "store/base/sizes.hpp"

namespace cuckood::server {

constexpr store::Metric command_metric(std::string_view labels) {
  return {"memcached_commands_total", "Commands, by their outcome.", labels};
}

// What threads count. Each row is listed by `stats`, and with a metric also on the metrics port.
// The memcached_* names and labels are memcached_exporter's, so that its dashboards and alerts keep
// working.
inline constexpr auto kCountedStats = [] {
  const auto dropped = [](std::string_view labels) {
    return store::Metric{"cuckood_connections_dropped_total", "Clients disconnected.", labels};
  };
  // clang-format off
  return std::to_array<store::StatDefinition>({
    {"total_connections", {"memcached_connections_total", "Connections accepted."}},
    {"rejected_connections", {"memcached_connections_rejected_total", "Connections refused at -c."}},
    {"listen_disabled_num",
     {"memcached_connections_listener_disabled_total", "Times that descriptors ran out."}},
    {"conn_yields",
     {"memcached_connections_yielded_total", "Times that a busy connection yielded."}},
    {"idle_kicks", dropped(R"(reason="idle")")},
    {"stalled_kicks", dropped(R"(reason="stalled")")},
    {"login_kicks", dropped(R"(reason="no_login")")},
    {"error_kicks", dropped(R"(reason="error")")},
    {"bytes_read", {"memcached_read_bytes_total", "Bytes read from clients."}},
    {"bytes_written", {"memcached_written_bytes_total", "Bytes sent to clients."}},

    {"auth_cmds"},
    {"auth_errors", {"cuckood_login_failures_total", "Logins refused."}},
    {"access_denied", {"cuckood_access_denied_total", "Commands beyond their user's rights."}},
    {"ssl_new_sessions"},
    {"ssl_handshake_errors",
     {"cuckood_tls_handshake_errors_total", "TLS handshakes that failed or timed out."}},
    {"ssl_proto_errors", {"cuckood_tls_protocol_errors_total", "TLS failures after a handshake."}},

    {"cmd_set"},
    {"cmd_meta"},
    {"cmd_flush", command_metric(R"(command="flush",status="hit")")},
    {"cmd_delete_prefix", command_metric(R"(command="delete_prefix",status="hit")")},
    {"get_expired"},
    {"get_hits", command_metric(R"(command="get",status="hit")")},
    {"get_misses", command_metric(R"(command="get",status="miss")")},
    {"touch_hits", command_metric(R"(command="touch",status="hit")")},
    {"touch_misses", command_metric(R"(command="touch",status="miss")")},
    {"delete_hits", command_metric(R"(command="delete",status="hit")")},
    {"delete_misses", command_metric(R"(command="delete",status="miss")")},
    {"incr_hits", command_metric(R"(command="incr",status="hit")")},
    {"incr_misses", command_metric(R"(command="incr",status="miss")")},
    {"decr_hits", command_metric(R"(command="decr",status="hit")")},
    {"decr_misses", command_metric(R"(command="decr",status="miss")")},
    {"cas_hits", command_metric(R"(command="cas",status="hit")")},
    {"cas_misses", command_metric(R"(command="cas",status="miss")")},
    {"cas_badval", command_metric(R"(command="cas",status="badval")")},
    {"store_too_large", {"memcached_item_too_large_total", "Writes refused for passing -I."}},
    {"store_no_memory", {"memcached_item_no_memory_total", "Writes refused for lack of memory."}},
  });
  // clang-format on
}();

// What they count for each tenant, by the key.
inline constexpr auto kTenantStats = std::to_array<store::StatDefinition>({
    {"get_hits", {"cuckood_tenant_hits_total", "Reads that found a tenant's key."}},
    {"get_misses", {"cuckood_tenant_misses_total", "Reads that missed a tenant's key."}},
    {"cmd_set", {"cuckood_tenant_writes_total", "Commands to store a tenant's key."}},
});

// One thread's counts. Only it writes them, so counting is a plain addition.
struct alignas(store::kCacheLineBytes) ThreadCounts
    : store::NamedCounts<kCountedStats, store::Relaxed<std::uint64_t>> {
  std::array<store::NamedCounts<kTenantStats, store::Relaxed<std::uint64_t>>, store::kMaxTenants>
      tenants;
  ServiceTimes service_times;
  store::KeySample::Dice read_dice;
  TopKeys keys_by_requests;
  TopKeys keys_by_bytes;
};

using Totals = store::NamedCounts<kCountedStats>;
using TenantTotals = store::NamedCounts<kTenantStats>;

// Every thread's counts. Thread-safe.
class ServerCounts {
 public:
  explicit ServerCounts(std::size_t threads) : threads_(threads) {
    store::Random starts{0};
    for (ThreadCounts& thread : threads_) thread.read_dice = {starts.next()};
  }

  [[nodiscard]] ThreadCounts& of_thread(std::size_t thread) { return threads_[thread]; }

  [[nodiscard]] Totals totals() const {
    const std::scoped_lock lock{mutex_};
    Totals counted = sum();
    counted.subtract(at_reset_);
    return counted;
  }

  [[nodiscard]] TenantTotals totals_of(const store::TenantSet& tenants) const {
    const std::scoped_lock lock{mutex_};
    TenantTotals counted;
    for (std::size_t id = 0; id < tenants.size(); ++id) {
      if (!tenants[id]) continue;
      counted.add(sum_of(id));
      counted.subtract(tenants_at_reset_[id]);
    }
    return counted;
  }

  // No thread may write another's counts, so these note where they stood.
  void reset() {
    reset(store::kAllTenants);
    const std::scoped_lock lock{mutex_};
    at_reset_ = sum();
    ++resets_;
  }
  void reset(const store::TenantSet& tenants) {
    const std::scoped_lock lock{mutex_};
    for (std::size_t id = 0; id < tenants.size(); ++id) {
      if (tenants[id]) tenants_at_reset_[id] = sum_of(id);
    }
  }

  [[nodiscard]] std::uint64_t resets() const {
    const std::scoped_lock lock{mutex_};
    return resets_;
  }

  // Since the start: `stats` does not show them, so reset() leaves them alone.
  [[nodiscard]] ServiceTimes service_times() const {
    ServiceTimes sum;
    for (const ThreadCounts& thread : threads_) sum.add(thread.service_times);
    return sum;
  }

  [[nodiscard]] std::vector<TopKeys::Reading> top_keys(TopKeys ThreadCounts::* which,
                                                       store::Tick now) const {
    std::vector<TopKeys::Reading> readings;
    readings.reserve(threads_.size());
    for (const ThreadCounts& thread : threads_) readings.push_back((thread.*which).read(now));
    return readings;
  }

 private:
  [[nodiscard]] Totals sum() const {
    Totals all;
    for (const ThreadCounts& thread : threads_) all.add(thread);
    return all;
  }
  [[nodiscard]] TenantTotals sum_of(std::size_t tenant) const {
    TenantTotals all;
    for (const ThreadCounts& thread : threads_) all.add(thread.tenants[tenant]);
    return all;
  }

  std::vector<ThreadCounts> threads_;
  mutable std::mutex mutex_;
  Totals at_reset_;
  std::array<TenantTotals, store::kMaxTenants> tenants_at_reset_;
  std::uint64_t resets_ = 0;
};

}  // namespace cuckood::server
