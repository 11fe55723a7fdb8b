#include "server/stats/figures.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmath>

#include "protocol/listing.hpp"
#include "server/log.hpp"
#include "server/security/tls_context.hpp"
#include "server/version.hpp"

namespace cuckood::server {
namespace {

class List {
 public:
  explicit List(std::string prefix = "") : prefix_{std::move(prefix)} {}

  void add(std::string_view name, std::string_view value) {
    figures.push_back({fmt::format("{}{}", prefix_, name), std::string{value}});
  }
  void add(std::string_view name, std::uint64_t value) { add(name, std::to_string(value)); }

  Figures figures;

 private:
  std::string prefix_;
};

std::string seconds(timeval time) { return fmt::format("{}.{:06}", time.tv_sec, time.tv_usec); }

std::string_view yes_or_no(bool yes) { return yes ? "yes" : "no"; }

void add_process(List& list, const Service& service, store::Now now) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  list.add("pid", getpid());
  list.add("uptime", now.seconds_since(1));
  list.add("time", now.unix_seconds);
  list.add("version", protocol::kProtocolVersion);
  list.add("cuckood_version", kVersion);
  list.add("pointer_size", sizeof(void*) * 8);
  list.add("rusage_user", seconds(usage.ru_utime));
  list.add("rusage_system", seconds(usage.ru_stime));
  list.add("threads", service.options.threads);
}

void add_connections(List& list, const Service& service, const Totals& totals) {
  list.add("max_connections", service.options.max_connections);
  list.add("curr_connections", service.clients.size());
  list.add("connection_structures", service.clients.size());
  list.add("total_connections", totals[Count::kConnections]);
  list.add("rejected_connections", totals[Count::kRejectedConnections]);
  list.add("accepting_conns", service.is_accepting ? 1 : 0);
  list.add("listen_disabled_num", totals[Count::kAcceptPauses]);
  list.add("conn_yields", totals[Count::kYields]);
  list.add("idle_kicks", totals[Count::kIdleKicks]);
  list.add("stalled_kicks", totals[Count::kStalledKicks]);
  list.add("bytes_read", totals[Count::kBytesRead]);
  list.add("bytes_written", totals[Count::kBytesWritten]);
}

void add_security(List& list, const Service& service, const Totals& totals, store::Now now) {
  list.add("auth_cmds", totals[Count::kLogins]);
  list.add("auth_errors", totals[Count::kFailedLogins]);
  const Credentials& credentials = service.credentials;
  if (credentials.has_files()) list.add("last_reload_ok", credentials.is_up_to_date() ? 1 : 0);
  if (!service.options.tls) return;
  list.add("ssl_cert_expiry", credentials.tls()->expiry_unix_seconds());
  list.add("ssl_new_sessions", totals[Count::kTlsNewSessions]);
  list.add("ssl_handshake_errors", totals[Count::kTlsHandshakeErrors]);
  list.add("ssl_proto_errors", totals[Count::kTlsProtocolErrors]);
  list.add("time_since_server_cert_refresh", now.seconds_since(credentials.certificates_read_at()));
}

// memcached gives these for each class as well.
void add_hits(List& list, const Totals& totals) {
  list.add("cmd_set", totals[Count::kSets]);
  list.add("get_hits", totals[Count::kGetHits]);
  list.add("touch_hits", totals[Count::kTouchHits]);
  list.add("delete_hits", totals[Count::kDeleteHits]);
  list.add("incr_hits", totals[Count::kIncrementHits]);
  list.add("decr_hits", totals[Count::kDecrementHits]);
  list.add("cas_hits", totals[Count::kCasHits]);
  list.add("cas_badval", totals[Count::kCasBadValue]);
}

void add_commands(List& list, const Totals& totals) {
  list.add("cmd_get", totals[Count::kGetHits] + totals[Count::kGetMisses]);
  list.add("cmd_touch", totals[Count::kTouchHits] + totals[Count::kTouchMisses]);
  list.add("cmd_flush", totals[Count::kFlushes]);
  list.add("cmd_meta", totals[Count::kInspections]);
  add_hits(list, totals);
  list.add("get_misses", totals[Count::kGetMisses]);
  list.add("get_expired", totals[Count::kGetExpired]);
  list.add("touch_misses", totals[Count::kTouchMisses]);
  list.add("delete_misses", totals[Count::kDeleteMisses]);
  list.add("incr_misses", totals[Count::kIncrementMisses]);
  list.add("decr_misses", totals[Count::kDecrementMisses]);
  list.add("cas_misses", totals[Count::kCasMisses]);
  list.add("store_too_large", totals[Count::kTooLarge]);
  list.add("store_no_memory", totals[Count::kNoMemory]);
}

void add_departures(List& list, const store::Stats& store) {
  const store::Counters& counters = store.counters;
  list.add("evicted_time", store.last_eviction.idle_seconds);
  list.add("evicted_unfetched", counters.evicted_unfetched);
  list.add("expired_unfetched", counters.expired_unfetched);
  list.add("reclaimed", counters.expired);
}

void add_memory(List& list, const store::Stats& store) {
  list.add("limit_maxbytes", store.limit_bytes);
  list.add("bytes", store.item_bytes);
  list.add("curr_items", store.items);
  list.add("total_items", store.counters.items_stored);
  list.add("evictions", store.counters.evictions);
  add_departures(list, store);
  list.add("eviction_rule", store.eviction_rule);
  list.add("eviction_share", fmt::format("{:.2f}", store.eviction_share));
  list.add("promotions", store.counters.promotions);
  list.add("ghost_hits", store.counters.ghost_hits);
  list.add("bytes_moved", store.counters.bytes_moved);
  list.add("hash_bytes", store.index_bytes);
  list.add("ghost_bytes", store.ghost_bytes);
  list.add("sheltered_bytes", store.sheltered_bytes);
  list.add("dead_bytes", store.dead_bytes);
  list.add("transfer_bytes", store.transfer_bytes);
  list.add("used_bytes", store.used_bytes);
  list.add("resident_bytes", store.resident_bytes);
}

void add_tables(List& list, const store::Stats& store, const store::Config& config) {
  const double load = static_cast<double>(store.items) /
                      static_cast<double>(std::max<std::uint64_t>(store.index_slots, 1));
  list.add("hash_is_expanding", store.rebuilds_active != 0 ? 1 : 0);
  list.add("cuckoo_shards", config.shards);
  list.add("cuckoo_slots", store.index_slots);
  list.add("cuckoo_load_factor", fmt::format("{:.4f}", load));
  list.add("cuckoo_resizes", store.grows + store.shrinks);
  list.add("cuckoo_shrinks", store.shrinks);
  list.add("cuckoo_reseeds", store.reseeds);
  list.add("cuckoo_resizes_active", store.rebuilds_active);
  list.add("cuckoo_kicks", store.kicks);
  list.add("cuckoo_longest_path", store.longest_path);
}

Figures general(Service& service, store::Now now) {
  const Totals totals = service.counters.totals();
  const store::Stats store = service.store.stats(now);
  List list;
  add_process(list, service, now);
  add_connections(list, service, totals);
  add_security(list, service, totals, now);
  add_commands(list, totals);
  add_memory(list, store);
  add_tables(list, store, service.options.store);
  return list.figures;
}

void add_security_settings(List& list, const Options& options) {
  const auto or_null = [](std::string_view text) { return text.empty() ? "NULL" : text; };
  const bool has_text_login = options.needs_login() && options.wire != protocol::Wire::kBinary;
  list.add("auth_enabled_sasl",
           yes_or_no(options.needs_login() && options.wire != protocol::Wire::kText));
  list.add("auth_enabled_ascii", has_text_login ? options.users_file : "no");
  list.add("ssl_enabled", yes_or_no(options.tls.has_value()));
  if (!options.tls) return;
  const TlsSettings& tls = *options.tls;
  list.add("ssl_chain_cert", tls.chain_file);
  list.add("ssl_key", or_null(tls.key_file));
  list.add("ssl_keyformat", tls.key_is_der ? 2 : 1);
  list.add("ssl_ca_cert", or_null(tls.ca_file));
  list.add("ssl_verify_mode", tls.verify_mode);
  list.add("ssl_min_version", tls.needs_1_3 ? "tlsv1.3" : "tlsv1.2");
  list.add("ssl_ciphers", or_null(tls.ciphers));
  list.add("ssl_session_cache", yes_or_no(tls.resumes_sessions));
  list.add("ssl_handshake_timeout", tls.handshake_timeout.count());
}

Figures settings(Service& service) {
  const Options& options = service.options;
  std::vector<std::string_view> hosts;
  hosts.reserve(options.listen.size());
  for (const ListenAddress& address : options.listen) {
    hosts.push_back(address.host == ListenAddress::kLoopback ? "localhost"
                                                             : std::string_view{address.host});
  }
  constexpr std::array kWireNames{"auto-negotiate", "ascii", "binary"};
  List list;
  list.add("maxbytes", service.store.pool().limit_bytes());
  list.add("maxconns", options.max_connections);
  list.add("tcpport", options.listen.empty() ? 0 : options.port);
  list.add("udpport", 0);
  list.add("inter", hosts.empty() ? "NULL" : fmt::to_string(fmt::join(hosts, ",")));
  list.add("verbosity", verbosity());
  list.add("evictions", options.store.evicts ? "on" : "off");
  list.add("domain_socket", options.unix_socket.empty() ? "NULL" : options.unix_socket);
  list.add("umask", fmt::format("{:o}", options.unix_mask));
  list.add("shutdown_command", yes_or_no(options.allows_shutdown));
  list.add("num_threads", options.threads);
  list.add("cas_enabled", yes_or_no(options.uses_cas));
  list.add("tcp_backlog", options.backlog);
  list.add("binding_protocol", kWireNames[static_cast<std::size_t>(options.wire)]);
  list.add("item_size_max", options.max_item_bytes);
  list.add("flush_enabled", yes_or_no(options.allows_flush));
  list.add("dump_enabled", yes_or_no(options.allows_dumps));
  list.add("idle_timeout", options.idle_timeout.count());
  list.add("memory_file", options.snapshot_file.empty() ? "NULL" : options.snapshot_file);
  add_security_settings(list, options);
  list.add("hash_algorithm", "xxh3");
  list.add("eviction", store::kEvictionNames[static_cast<std::size_t>(options.store.eviction)]);
  list.add("shards", options.store.shards);
  list.add("max_kicks", options.store.max_kicks);
  return list.figures;
}

Figures items(Service& service, store::Now now) {
  const store::Stats store = service.store.stats(now);
  if (store.items == 0) return {};
  List list{fmt::format("items:{}:", protocol::kOnlyClass)};
  list.add("number", store.items);
  list.add("age", store.oldest_idle_seconds);
  list.add("mem_requested", store.item_bytes);
  list.add("evicted", store.counters.evictions);
  list.add("evicted_nonzero", store.counters.evicted_with_expiry);
  list.add("outofmemory", service.counters.totals()[Count::kNoMemory]);
  add_departures(list, store);
  return list.figures;
}

// Items are packed with no gaps, so the one class is of chunks of one byte.
Figures slabs(Service& service, store::Now now) {
  const store::Stats store = service.store.stats(now);
  const std::uint64_t page_bytes = store.item_pages * store::kPageBytes;
  List list{fmt::format("{}:", protocol::kOnlyClass)};
  if (store.item_pages != 0) {
    list.add("chunk_size", 1);
    list.add("chunks_per_page", store::kPageBytes);
    list.add("total_pages", store.item_pages);
    list.add("total_chunks", page_bytes);
    list.add("used_chunks", store.item_bytes);
    list.add("free_chunks", page_bytes - store.item_bytes);
    add_hits(list, service.counters.totals());
  }
  list.figures.push_back({"active_slabs", store.item_pages != 0 ? "1" : "0"});
  list.figures.push_back({"total_malloced", std::to_string(store.resident_bytes)});
  return list.figures;
}

Figures hot_keys(Service& service, store::Now now) {
  constexpr std::size_t kKeysNamed = 10;
  List list;
  list.add("hotkeys_status", service.options.allows_dumps ? "enabled" : "disabled");
  if (!service.options.allows_dumps) return list.figures;
  for (const auto& [measure, which] : {std::pair{"requests", &Counters::keys_by_requests},
                                       std::pair{"bytes", &Counters::keys_by_bytes}}) {
    const TopKeys::Reading top = service.counters.top_keys(which, kKeysNamed, now.tick);
    for (std::size_t rank = 1; const auto& [key, per_second] : top.keys) {
      const std::string prefix = fmt::format("{}_{}_", measure, rank++);
      list.add(prefix + "key", protocol::escaped_key(key));
      list.add(prefix + "per_second", std::llround(per_second));
      list.add(prefix + "share", fmt::format("{:.3f}", per_second / top.total_per_second));
    }
  }
  return list.figures;
}

}  // namespace

std::optional<Figures> figures_of_group(std::string_view group, Service& service, store::Now now) {
  if (group.empty()) return general(service, now);
  if (group == "settings") return settings(service);
  if (group == "items") return items(service, now);
  if (group == "slabs") return slabs(service, now);
  if (group == "hotkeys") return hot_keys(service, now);
  if (group == "sizes") return Figures{{"sizes_status", "disabled"}};
  return std::nullopt;
}

}  // namespace cuckood::server
