#include "server/report/stats.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmath>

#include "protocol/listing.hpp"
#include "server/moving/gate.hpp"
#include "server/report/tenant_stats.hpp"
#include "server/security/tls_context.hpp"

namespace cuckood::server {
namespace {

using store::Metric;

Decimal seconds(timeval time) {
  return {static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6, 6};
}

void add_process(StatList& list, const Service& service, store::Now now) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  list.add("pid", getpid());
  // The exporter calls this a counter, which promtool refuses for its name.
  list.add("uptime", now.seconds_since(service.started_at),
           {"memcached_uptime_seconds", "Time since the start."});
  list.add("time", now.unix_seconds, {"memcached_time_seconds", "The server's Unix time."});
  list.add("version", protocol::kProtocolVersion);
  list.add("cuckood_version", kVersion);
  list.add("pointer_size", sizeof(void*) * 8);
  list.add("rusage_user", seconds(usage.ru_utime),
           {"memcached_process_user_cpu_seconds_total", "CPU time in the process."});
  list.add("rusage_system", seconds(usage.ru_stime),
           {"memcached_process_system_cpu_seconds_total", "CPU time in the kernel."});
  list.add("threads", service.options.threads, {"cuckood_threads", "Worker threads."});
  list.add("max_connections", service.options.max_connections,
           {"memcached_max_connections", "The connection limit, -c."});
  list.add("curr_connections", service.clients.size(),
           {"memcached_current_connections", "Open connections."});
  list.add("connection_structures", service.clients.size());
  list.add("accepting_conns", service.is_accepting ? 1 : 0,
           {"memcached_accepting_connections", "0 while descriptors have run out."});
}

void add_credentials(StatList& list, const Credentials& credentials, store::Now now) {
  if (!credentials.has_files()) return;
  list.add("last_reload_ok", credentials.is_up_to_date() ? 1 : 0,
           {"cuckood_last_reload_successful",
            "0 after a failed reload of users, tenants or certificates."});
  if (!credentials.tls()) return;
  list.add("ssl_cert_expiry", credentials.tls()->expiry_unix_seconds(),
           {"cuckood_tls_certificate_expiry_timestamp_seconds",
            "When the server's certificate expires."});
  list.add("time_since_server_cert_refresh", now.seconds_since(credentials.certificates_read_at()));
}

void add_ceiling(StatList& list, const MemoryLimit& memory) {
  const CgroupMemory container = memory.last_reading();
  list.add("memory_ceiling_bytes", container.limit.value_or(0),
           {"cuckood_memory_ceiling_bytes", "The container's memory limit, or 0 if it has none."});
  list.add("memory_ceiling_binds", memory.binds() ? 1 : 0,
           {"cuckood_memory_ceiling_binds", "1 while that limit holds the cache below -m."});
  list.add("memory_ceiling_free_bytes",
           container.limit ? std::max<std::int64_t>(container.free_bytes, 0) : 0,
           {"cuckood_memory_ceiling_free_bytes", "The part of that limit that is not in use."});
  list.add("socket_bytes", container.socket_bytes,
           {"cuckood_socket_bytes", "Socket buffers that cgroup v2 charges to the container."});
}

void add_compression(StatList& list, const store::Stats& store) {
  list.add("compress_ratio", Decimal{store.compression_ratio, 2},
           {"cuckood_compression_ratio", "How many times smaller the compressed values are."});
  const double share = static_cast<double>(store["compress_items"]) /
                       static_cast<double>(std::max<std::uint64_t>(store["curr_items"], 1));
  list.add("compress_share", Decimal{share, 4},
           {"cuckood_compressed_items_ratio", "The share of items that are held compressed."});
  const auto add_time = [&](std::string_view name, double time, std::string_view labels) {
    list.add(
        name, Decimal{time, 6},
        {"cuckood_compression_seconds_total", "Time spent on compression, by the work.", labels});
  };
  add_time("compress_seconds", store.seconds_compressing, R"(work="compress")");
  add_time("compress_expand_seconds", store.seconds_expanding, R"(work="expand")");
  add_time("compress_train_seconds", store.seconds_training, R"(work="train")");
}

void add_watchers(StatList& list, Watchers::Counts counts) {
  list.add("log_watchers", counts.watchers, {"cuckood_watchers", "Connections that sent watch."});
  list.add("log_watcher_sent", counts.sent,
           {"cuckood_watcher_lines_total", "Lines given to watchers."});
  list.add("log_watcher_skipped", counts.skipped,
           {"cuckood_watcher_skipped_total", "Lines that slow watchers lost."});
}

void add_handover(StatList& list, const HandoverState& handover) {
  constexpr std::array<std::string_view, HandoverState::kPhaseNames.size()> kLabels{
      R"(phase="none")", R"(phase="taking_over")", R"(phase="handing_over")",
      R"(phase="relaying")"};
  const auto phase = static_cast<std::size_t>(handover.phase.load());
  list.add("handover_phase", HandoverState::kPhaseNames[phase]);
  for (std::size_t each = 0; each < kLabels.size(); ++each) {
    list.add("", each == phase ? 1 : 0,
             {"cuckood_handover_phase", "1 for the phase that this server is in.", kLabels[each]});
  }
  const store::handover::Progress& progress = handover.progress;
  list.add("handover_items_moved", progress.items_moved,
           {"cuckood_handover_items_moved", "Items moved in the last handover."});
  list.add("handover_items_dropped", progress.items_dropped,
           {"cuckood_handover_items_dropped", "Those that were not stored, for lack of room."});
  list.add("handover_items_left", progress.items_left,
           {"cuckood_handover_items_left", "Items that the old server still holds."});
  list.add("handover_bytes_left", progress.bytes_left,
           {"cuckood_handover_bytes_left", "Bytes that it has yet to send."});
  list.add("handover_seconds_left", progress.seconds_left,
           {"cuckood_handover_seconds_left", "The time that those will take, at the rate so far."});
  list.add("handover_keys_pulled", progress.keys_pulled,
           {"cuckood_handover_keys_pulled",
            "Keys that a command had to wait for in the last handover."});
  list.add("handover_relayed_connections", handover.relayed_connections,
           {"cuckood_handover_relayed_connections", "Clients that the old server relays."});
  list.add("handover_dropped_connections", handover.dropped_connections,
           {"cuckood_handover_dropped_connections_total",
            "Clients closed in a handover, for lack of descriptors or memory."});
  list.add("handover_failures", handover.failures,
           {"cuckood_handover_failures_total", "Handovers in which the other server was lost."});
}

void add_move(StatList& list, const moving::Gate& gate) {
  constexpr std::array<std::string_view, moving::kPhaseNames.size()> kLabels{
      "", R"(phase="following")", R"(phase="cut_over")", R"(phase="finished")"};
  const auto phase = static_cast<std::size_t>(gate.stage().phase);
  list.add("move_phase", moving::kPhaseNames[phase]);
  for (std::size_t each = 1; each < kLabels.size(); ++each) {
    list.add("", each == phase ? 1 : 0,
             {"cuckood_move_phase", "1 for the phase of the move from memcached.", kLabels[each]});
  }
  const moving::Progress& progress = gate.progress;
  list.add("move_memcached_up", progress.is_memcached_up && gate.stage().is_under_way() ? 1 : 0,
           {"cuckood_move_memcached_up", "1 while memcached answers."});
  list.add("move_outages", progress.outages,
           {"cuckood_move_outages_total", "Times that memcached stopped answering."});
  list.add("move_commands_relayed", progress.commands_relayed,
           {"cuckood_move_commands_relayed_total", "Commands passed on to memcached."});
  list.add("move_filled", progress.is_filled ? 1 : 0,
           {"cuckood_move_filled", "1 once the fill from memcached has ended."});
  list.add("move_items_moved", progress.items_moved,
           {"cuckood_move_items_moved", "Items taken from memcached since the cut-over."});
  list.add("move_items_left", progress.items_left,
           {"cuckood_move_items_left", "Items that the fill has yet to ask for."});
  list.add("move_items_dropped", progress.items_dropped,
           {"cuckood_move_items_dropped", "Items of memcached that could not be taken."});
  list.add("move_keys_pulled", progress.keys_pulled,
           {"cuckood_move_keys_pulled", "Keys that a command had to ask memcached for."});
  list.add("move_other_clients", progress.other_clients,
           {"cuckood_move_other_clients", "Connections to memcached that are not this server's."});
  list.add("move_other_commands", progress.other_commands,
           {"cuckood_move_other_commands", "Their commands on items, in this phase."});
}

void add_move_details(StatList& list, const Service& service) {
  add_move(list, *service.move);
  list.add("move_from", protocol::escaped_key(service.options.move.from.text));
  service.move->progress.with_details([&](const moving::Progress::Details& details) {
    if (!details.fill_trouble.empty())
      list.add("move_fill_trouble", protocol::escaped_key(details.fill_trouble));
    for (std::size_t number = 1; const auto& [address, idle_seconds] : details.clients) {
      list.add(fmt::format("client_{}_address", number),
               protocol::escaped_key(address.substr(0, 128)));
      list.add(fmt::format("client_{}_idle_seconds", number++), idle_seconds);
    }
  });
}

void add_general(StatList& list, const Service& service, const store::Stats& store,
                 store::Now now) {
  add_process(list, service, now);
  add_credentials(list, service.credentials, now);

  const Totals totals = service.counts.totals();
  list.add("cmd_get", totals["get_hits"] + totals["get_misses"]);
  list.add("cmd_touch", totals["touch_hits"] + totals["touch_misses"]);
  // Reads that met a flushed item. There are none, since a flush takes effect at once.
  list.add("get_flushed", std::uint64_t{0});
  list.add_all(totals);
  add_watchers(list, service.watchers.counts());
  if (!service.options.tls) {
    std::erase_if(list, [](const Stat& stat) { return stat.name.starts_with("ssl_"); });
  }

  // As in memcached, this counts the items on disk too.
  store::StoreCounts both_tiers = store;
  both_tiers["curr_items"] += store.items_only_on_disk;
  list.add_all(both_tiers);
  add_ceiling(list, service.memory);
  add_handover(list, service.handover);
  if (service.move != nullptr) add_move(list, *service.move);
  for (const auto& [stat, count] : store.optional) list.add(stat.name, count, stat.metric);
  add_compression(list, store);
  const double load = static_cast<double>(store["curr_items"]) /
                      static_cast<double>(std::max<std::uint64_t>(store["cuckoo_slots"], 1));
  list.add("cuckoo_load_factor", Decimal{load, 4},
           {"cuckood_table_load_ratio", "The share of slots that hold an item."});
  list.add("hash_is_expanding", store["cuckoo_resizes_active"] != 0 ? 1 : 0);
  list.add("eviction_rule", store.eviction_rule);
  list.add("eviction_share", Decimal{store.eviction_share, 2},
           {"cuckood_eviction_share_ratio",
            "The share of memory for new items that are evicted early, or 1 if none are."});
  list.add("", store["bytes"],
           {"memcached_current_bytes", "Headers, keys and values of the items held."});
}

void add_settings(StatList& list, const Service& service) {
  // Commands can change these.
  list.add("maxbytes", service.memory.asked_bytes());
  list.add("verbosity", verbosity());
  list.add("detail_enabled", service.detail.is_on ? "yes" : "no");
  // The number of tenants has a say in the shards.
  const std::string shards = std::to_string(service.store.config().shards);
  for (const auto& [name, value] : service.options.settings())
    list.add(name, name == "shards" ? shards : value);
  if (const auto disk = service.store.disk_sizes(); disk && service.options.flash) {
    list.add("ext_item_size", disk->least_item_bytes);
    list.add("ext_wbuf_size", disk->write_buffer_bytes);
    for (const auto& [name, value] : service.options.flash->settings()) list.add(name, value);
  }
  if (!service.options.tls) return;
  for (const auto& [name, value] : service.options.tls->settings()) list.add(name, value);
}

// There is one class of items. As in memcached, it is not listed while it is empty.
void add_items(StatList& list, const Service& service, const store::Stats& store) {
  if (store["curr_items"] == 0) return;
  const auto add = [&](std::string_view name, std::uint64_t value, std::string_view metric,
                       std::string_view help) {
    list.add(fmt::format("items:{}:{}", protocol::kOnlyClass, name), value,
             {metric, help, R"(slab="1")"});
  };
  add("number", store["curr_items"], "memcached_slab_current_items", "Items held.");
  add("age", store.oldest_idle_seconds, "memcached_slab_items_age_seconds",
      "Idle time of the next item to evict.");
  add("mem_requested", store["bytes"], "memcached_slab_mem_requested_bytes",
      "Bytes of the items held.");
  add("evicted", store["evictions"], "memcached_slab_items_evicted_total",
      "Live items removed to make room.");
  add("evicted_nonzero", store.evicted_with_expiry, "memcached_slab_items_evicted_nonzero_total",
      "Evicted items that had an expiry.");
  add("outofmemory", service.counts.totals()["store_no_memory"],
      "memcached_slab_items_outofmemory_total", "Writes refused for lack of memory.");
  add("evicted_time", store["evicted_time"], "memcached_slab_items_evicted_time_seconds",
      "Idle time of the last item evicted.");
  add("evicted_unfetched", store["evicted_unfetched"],
      "memcached_slab_items_evicted_unfetched_total", "Items evicted without being read.");
  add("expired_unfetched", store["expired_unfetched"],
      "memcached_slab_items_expired_unfetched_total", "Items expired without being read.");
  add("reclaimed", store["reclaimed"], "memcached_slab_items_reclaimed_total",
      "Expired items removed.");
}

// Items are packed with no gaps, so the one class is of chunks of one byte.
void add_slabs(StatList& list, const Service& service, const store::Stats& store) {
  const std::uint64_t page_bytes = store.item_pages * store::kPageBytes;
  const auto add = [&](std::string_view name, std::uint64_t value) {
    if (page_bytes != 0) list.add(fmt::format("{}:{}", protocol::kOnlyClass, name), value);
  };
  add("chunk_size", 1);
  add("chunks_per_page", store::kPageBytes);
  add("total_pages", store.item_pages);
  add("total_chunks", page_bytes);
  add("used_chunks", store["bytes"]);
  add("free_chunks", page_bytes - store["bytes"]);
  // memcached gives these for each class as well.
  const Totals totals = service.counts.totals();
  for (const Totals::Name name :
       std::to_array<Totals::Name>({"cmd_set", "get_hits", "touch_hits", "delete_hits", "incr_hits",
                                    "decr_hits", "cas_hits", "cas_badval"})) {
    add(kCountedStats[name.row].name, totals[name]);
  }
  list.add("active_slabs", page_bytes != 0 ? 1 : 0);
  list.add("total_malloced", store["resident_bytes"],
           {"memcached_malloced_bytes", "Memory taken from the system, within -m."});
}

// memcached lists the pages of its file. The log is given as one.
void add_extstore(StatList& list, const store::Stats& store) {
  if (store.optional_count("extstore_limit_maxbytes") == 0) return;
  list.add("0:version", store.optional_count("extstore_page_allocs"));
  list.add("0:bytes", store.optional_count("extstore_bytes_used"));
  list.add("0:bucket", std::uint64_t{0});
  list.add("0:free_bucket", std::uint64_t{0});
}

void add_curve(StatList& list, Service& service, const Rights& rights, store::Now now) {
  const store::CurveReading curve = service.store.curve(now, rights.reads);
  list.add("curve_status", curve.has_enough_samples ? "ok" : "too_few_samples");
  list.add("curve_scope", service.store.disk_sizes() ? "ram_only" : "all");
  list.add("curve_reads", curve.reads);
  list.add("curve_samples", curve.sampled_reads,
           {"cuckood_curve_samples", "Sampled reads behind the predicted hit ratios."});
  list.add("curve_seconds", curve.seconds);
  for (std::size_t i = 0; i < kCurveLabels.size(); ++i) {
    // A graph has no way to say that it is only a guess.
    const Metric metric{curve.has_enough_samples ? "cuckood_predicted_hit_ratio" : "",
                        "Recent reads that would have hit in RAM with that percentage of -m.",
                        kCurveLabels[i]};
    list.add(fmt::format("hit_ratio_{}", store::CurveReading::kPercents[i]),
             Decimal{curve.hit_ratios[i], 4}, metric);
  }
}

// Shares are then of those keys alone, since the total would tell of other tenants.
void keep_visible(TopKeys::Reading& reading, const Rights& rights) {
  if (rights.is_admin) return;
  std::erase_if(reading.keys, [&](const auto& share) { return !rights.may_read(share.key); });
  reading.total_per_second = 0;
  for (const TopKeys::Share& share : reading.keys) reading.total_per_second += share.per_second;
}

void add_hot_keys(StatList& list, const Service& service, const Rights& rights, store::Now now) {
  constexpr std::size_t kKeysNamed = 10;
  list.add("hotkeys_status", service.options.allows_dumps ? "enabled" : "disabled");
  if (!service.options.allows_dumps) return;
  for (const auto& [measure, which] : {std::pair{"requests", &ThreadCounts::keys_by_requests},
                                       std::pair{"bytes", &ThreadCounts::keys_by_bytes}}) {
    std::vector<TopKeys::Reading> readings = service.counts.top_keys(which, now.tick);
    for (TopKeys::Reading& reading : readings) keep_visible(reading, rights);
    const TopKeys::Reading top = leaders_of(readings, kKeysNamed);
    for (std::size_t rank = 1; const auto& [key, per_second] : top.keys) {
      const std::string prefix = fmt::format("{}_{}_", measure, rank++);
      list.add(prefix + "key", protocol::escaped_key(key));
      list.add(prefix + "per_second", std::llround(per_second));
      list.add(prefix + "share", Decimal{per_second / top.total_per_second, 3});
    }
  }
}

}  // namespace

std::string Stat::value_text() const {
  if (const auto* whole = std::get_if<std::uint64_t>(&value)) return std::to_string(*whole);
  const auto* decimal = std::get_if<Decimal>(&value);
  return decimal ? fmt::format("{:.{}f}", decimal->number, decimal->places)
                 : std::get<std::string>(value);
}

std::optional<StatList> stats_of_group(std::string_view group, Service& service,
                                       const Rights& rights, store::Now now) {
  StatList list;
  if (rights.is_admin) {
    if (group.empty()) add_general(list, service, service.store.stats(now), now);
    if (group == "items") add_items(list, service, service.store.stats(now));
  } else if (group.empty()) {
    add_process(list, service, now);
    add_own_totals(list, service, rights, now);
  } else if (group == "items") {
    add_own_items(list, service, rights, now);
  }
  if (group == "tenants" && !service.options.tenants_file.empty())
    add_tenants(list, service, service.store.stats(now), rights, now);
  if (group == "settings") add_settings(list, service);
  if (group == "slabs") add_slabs(list, service, service.store.stats(now));
  if (group == "extstore") add_extstore(list, service.store.stats(now));
  if (group == "curve") add_curve(list, service, rights, now);
  if (group == "hotkeys") add_hot_keys(list, service, rights, now);
  if (group == "move" && service.move != nullptr) add_move_details(list, service);
  if (group == "sizes") list.add("sizes_status", "disabled");
  if (list.empty() && group != "items" && group != "extstore" && group != "tenants")
    return std::nullopt;
  std::erase_if(list, [](const Stat& stat) { return stat.name.empty(); });
  return list;
}

StatList stats_with_metrics(Service& service, store::Now now) {
  const store::Stats store = service.store.stats(now);
  StatList list;
  add_general(list, service, store, now);
  add_items(list, service, store);
  add_slabs(list, service, store);
  const Rights all = Rights::of_admin(service.store.tenant_map());
  add_curve(list, service, all, now);
  if (!service.options.tenants_file.empty()) add_tenants(list, service, store, all, now);
  std::erase_if(list, [](const Stat& stat) { return stat.metric.name.empty(); });
  return list;
}

}  // namespace cuckood::server
