#pragma once

#include "store/base/named_counts.hpp"

namespace cuckood::store {

// The store's statistics. A shard counts an event where it happens, and Engine::stats() adds the
// shards up and measures the rest.
inline constexpr auto kStoreStats = [] {
  const auto memory = [](std::string_view labels) {
    return Metric{"cuckood_memory_bytes", "Memory in use within -m, by its use.", labels};
  };
  // clang-format off
  return std::to_array<StatDefinition>({
    // First, so that it shares a cache line with the shard's lock.
    {"total_items", {"memcached_items_total", "Items stored."}},
    {"curr_items", {"memcached_current_items", "Items held."}},
    {"evictions", {"memcached_items_evicted_total", "Live items removed to make room."}},
    {"evicted_time", {"cuckood_evicted_time_seconds", "Idle time of the last item evicted."}},
    {"evicted_unfetched"},
    {"expired_unfetched"},
    {"reclaimed", {"memcached_items_reclaimed_total", "Expired items removed."}},
    {"prefix_deleted_items", {"cuckood_prefix_deleted_items_total", "Items in RAM that delete_prefix removed."}},
    {"prefix_deletes_active", {"cuckood_prefix_deletes_active", "delete_prefix commands in progress."}},
    {"promotions", {"cuckood_promotions_total", "Items moved to the main queue for being read."}},
    {"ghost_hits", {"cuckood_ghost_hits_total", "Keys stored again soon after their eviction."}},
    {"bytes_moved", {"cuckood_moved_bytes_total", "Bytes copied out of pages being freed."}},

    {"limit_maxbytes", {"memcached_limit_bytes", "The memory limit in force: -m, or what fits."}},
    {"used_bytes", {"cuckood_used_bytes", "Whole pages in use within -m, for any purpose."}},
    {"resident_bytes"},  // Those, and the free pages that have not been given back.
    {"bytes", memory(R"(use="items")")},
    {"dead_bytes", memory(R"(use="dead")")},  // Deleted, replaced, expired or flushed.
    {"hash_bytes", memory(R"(use="index")")},
    {"ghost_bytes", memory(R"(use="ghosts")")},
    {"transfer_bytes", memory(R"(use="transfers")")},
    {"compress_memory_bytes", memory(R"(use="compression")")},
    {"other_bytes", memory(R"(use="other")")},  // Watchers, stats detail and deleted prefixes.
    {"sheltered_bytes", {"cuckood_sheltered_bytes", "Pages of small items that outlast larger ones."}},

    {"compress_items", {"cuckood_compressed_items", "Items held compressed."}},
    {"compress_saved_bytes", {"cuckood_compression_saved_bytes", "Bytes more that they would take."}},
    {"compress_dictionaries", {"cuckood_compression_dictionaries", "Dictionaries held."}},
    {"compress_trainings", {"cuckood_compression_trainings_total", "Dictionaries trained."}},

    {"cuckoo_shards", {"cuckood_tables", "Cuckoo tables, one for each shard."}},
    {"cuckoo_slots", {"cuckood_table_slots", "Slots in all tables."}},
    {"cuckoo_resizes", {"cuckood_table_resizes_total", "Tables grown or shrunk."}},
    {"cuckoo_shrinks", {"cuckood_table_shrinks_total", "Tables shrunk."}},
    {"cuckoo_reseeds", {"cuckood_table_reseeds_total", "Tables rebuilt with a new seed."}},
    {"cuckoo_resizes_active", {"cuckood_table_resizes_active", "Tables being rebuilt now."}},
    {"cuckoo_kicks", {"cuckood_table_kicks_total", "Entries displaced by insertions."}},
    {"cuckoo_longest_path", {"cuckood_table_longest_path", "Most displacements by an insertion."}},
  });
  // clang-format on
}();

using StoreCounts = NamedCounts<kStoreStats>;

}  // namespace cuckood::store
