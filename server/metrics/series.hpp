#pragma once

#include <array>
#include <string_view>

// Which figure of `stats` each Prometheus series shows. The names and labels of the memcached_*
// series are memcached_exporter's, so that its dashboards and alerts keep working.

namespace cuckood::server {

// A name that ends in _total is a counter, and any other is a gauge.
struct Family {
  std::string_view name;
  std::string_view help;
};

struct Series {
  std::string_view figure;
  Family family;
  std::string_view labels;
};

// cmd_set less the three CAS outcomes, which it includes.
inline constexpr std::string_view kPlainSets = "plain_sets";

inline constexpr Family kCommands{"memcached_commands_total", "Commands, by their outcome."};
inline constexpr Family kDropped{"cuckood_connections_dropped_total", "Connections cut off."};
inline constexpr Family kMemory{"cuckood_memory_bytes", "Memory in use within -m, by its use."};

// A family's series must stand together.
// clang-format off
inline constexpr auto kSeries = std::to_array<Series>({
  // The exporter calls this a counter, which promtool refuses for its name.
  {"uptime", {"memcached_uptime_seconds", "Time since the start."}},
  {"time", {"memcached_time_seconds", "The server's Unix time."}},
  {"rusage_user", {"memcached_process_user_cpu_seconds_total", "CPU time in the process."}},
  {"rusage_system", {"memcached_process_system_cpu_seconds_total", "CPU time in the kernel."}},
  {"threads", {"cuckood_threads", "Worker threads."}},

  {"max_connections", {"memcached_max_connections", "The connection limit, -c."}},
  {"curr_connections", {"memcached_current_connections", "Open connections."}},
  {"total_connections", {"memcached_connections_total", "Connections accepted."}},
  {"rejected_connections", {"memcached_connections_rejected_total", "Connections refused at -c."}},
  {"accepting_conns", {"memcached_accepting_connections", "0 while descriptors have run out."}},
  {"listen_disabled_num",
   {"memcached_connections_listener_disabled_total", "Times that descriptors ran out."}},
  {"conn_yields",
   {"memcached_connections_yielded_total", "Times that a busy connection gave way to others."}},
  {"idle_kicks", kDropped, R"(reason="idle")"},
  {"stalled_kicks", kDropped, R"(reason="stalled")"},
  {"auth_errors", {"cuckood_login_failures_total", "Logins refused."}},
  {"ssl_handshake_errors",
   {"cuckood_tls_handshake_errors_total", "TLS handshakes that failed or timed out."}},
  {"ssl_proto_errors", {"cuckood_tls_protocol_errors_total", "TLS failures after a handshake."}},
  {"ssl_cert_expiry",
   {"cuckood_tls_certificate_expiry_timestamp_seconds", "When the server's certificate expires."}},
  {"last_reload_ok",
   {"cuckood_last_reload_successful", "0 while old users or certificates stand in for bad ones."}},
  {"bytes_read", {"memcached_read_bytes_total", "Bytes read from clients."}},
  {"bytes_written", {"memcached_written_bytes_total", "Bytes sent to clients."}},

  {"get_hits", kCommands, R"(command="get",status="hit")"},
  {"get_misses", kCommands, R"(command="get",status="miss")"},
  {kPlainSets, kCommands, R"(command="set",status="hit")"},
  {"cas_hits", kCommands, R"(command="cas",status="hit")"},
  {"cas_misses", kCommands, R"(command="cas",status="miss")"},
  {"cas_badval", kCommands, R"(command="cas",status="badval")"},
  {"delete_hits", kCommands, R"(command="delete",status="hit")"},
  {"delete_misses", kCommands, R"(command="delete",status="miss")"},
  {"incr_hits", kCommands, R"(command="incr",status="hit")"},
  {"incr_misses", kCommands, R"(command="incr",status="miss")"},
  {"decr_hits", kCommands, R"(command="decr",status="hit")"},
  {"decr_misses", kCommands, R"(command="decr",status="miss")"},
  {"touch_hits", kCommands, R"(command="touch",status="hit")"},
  {"touch_misses", kCommands, R"(command="touch",status="miss")"},
  {"cmd_flush", kCommands, R"(command="flush",status="hit")"},

  {"limit_maxbytes", {"memcached_limit_bytes", "The memory limit, -m."}},
  {"bytes", {"memcached_current_bytes", "Headers, keys and values of the items held."}},
  {"total_malloced", {"memcached_malloced_bytes", "Memory taken from the system, within -m."}},
  {"curr_items", {"memcached_current_items", "Items held."}},
  {"total_items", {"memcached_items_total", "Items stored."}},
  {"evictions", {"memcached_items_evicted_total", "Live items removed to make room."}},
  {"reclaimed", {"memcached_items_reclaimed_total", "Expired items removed."}},
  {"store_too_large", {"memcached_item_too_large_total", "Writes refused for passing -I."}},
  {"store_no_memory", {"memcached_item_no_memory_total", "Writes refused for lack of memory."}},
  {"eviction_share",
   {"cuckood_eviction_share_ratio", "The share of memory for new items; 1 while acting as LRU."}},
  {"evicted_time", {"cuckood_evicted_time_seconds", "Idle time of the last item evicted."}},
  {"sheltered_bytes", {"cuckood_sheltered_bytes", "Pages of small items kept past their turn."}},
  {"promotions", {"cuckood_promotions_total", "Items moved to the main queue for being read."}},
  {"ghost_hits", {"cuckood_ghost_hits_total", "Keys stored again soon after their eviction."}},
  {"bytes_moved", {"cuckood_moved_bytes_total", "Bytes copied out of pages being freed."}},
  {"used_bytes", {"cuckood_used_bytes", "Whole pages in use within -m, for any purpose."}},
  {"bytes", kMemory, R"(use="items")"},
  {"dead_bytes", kMemory, R"(use="dead")"},
  {"hash_bytes", kMemory, R"(use="index")"},
  {"ghost_bytes", kMemory, R"(use="ghosts")"},
  {"transfer_bytes", kMemory, R"(use="transfers")"},

  {"cuckoo_shards", {"cuckood_tables", "Cuckoo tables, one for each shard."}},
  {"cuckoo_slots", {"cuckood_table_slots", "Slots in all tables."}},
  {"cuckoo_load_factor", {"cuckood_table_load_ratio", "The share of slots that hold an item."}},
  {"cuckoo_kicks", {"cuckood_table_kicks_total", "Entries displaced by insertions."}},
  {"cuckoo_longest_path", {"cuckood_table_longest_path", "Most kicks made by one insertion."}},
  {"cuckoo_resizes", {"cuckood_table_resizes_total", "Tables grown or shrunk."}},
  {"cuckoo_shrinks", {"cuckood_table_shrinks_total", "Tables shrunk."}},
  {"cuckoo_reseeds", {"cuckood_table_reseeds_total", "Tables rebuilt with a new seed."}},
  {"cuckoo_resizes_active", {"cuckood_table_resizes_active", "Tables being rebuilt now."}},

  // There is one class of items. As in memcached, it is not listed while it is empty.
  {"items:1:number", {"memcached_slab_current_items", "Items held."}, R"(slab="1")"},
  {"items:1:age", {"memcached_slab_items_age_seconds", "Idle time of the next item to evict."},
   R"(slab="1")"},
  {"items:1:mem_requested", {"memcached_slab_mem_requested_bytes", "Bytes of the items held."},
   R"(slab="1")"},
  {"items:1:evicted", {"memcached_slab_items_evicted_total", "Live items removed to make room."},
   R"(slab="1")"},
  {"items:1:evicted_nonzero",
   {"memcached_slab_items_evicted_nonzero_total", "Evicted items that had an expiry."},
   R"(slab="1")"},
  {"items:1:evicted_time",
   {"memcached_slab_items_evicted_time_seconds", "Idle time of the last item evicted."},
   R"(slab="1")"},
  {"items:1:evicted_unfetched",
   {"memcached_slab_items_evicted_unfetched_total", "Items evicted without being read."},
   R"(slab="1")"},
  {"items:1:expired_unfetched",
   {"memcached_slab_items_expired_unfetched_total", "Items expired without being read."},
   R"(slab="1")"},
  {"items:1:reclaimed", {"memcached_slab_items_reclaimed_total", "Expired items removed."},
   R"(slab="1")"},
  {"items:1:outofmemory",
   {"memcached_slab_items_outofmemory_total", "Writes refused for lack of memory."}, R"(slab="1")"},
});
// clang-format on

}  // namespace cuckood::server
