#pragma once

#include "store/base/named_counts.hpp"

namespace cuckood::store {

// The flash tier's statistics. Names and metrics are those of memcached and its exporter where
// they have one.
// clang-format off
inline constexpr auto kFlashStats = std::to_array<StatDefinition>({
  {"get_extstore", {"cuckood_flash_reads_total", "Items that were looked for on disk."}},
  {"recache_from_extstore", {"cuckood_flash_recalls_total", "Items brought back to RAM."}},
  {"extstore_heads_read", {"cuckood_flash_head_reads_total", "Items answered without their value."}},
  {"extstore_deleted_prefixes", {"cuckood_flash_deleted_prefixes", "Deleted prefixes that may still have items on disk."}},
  {"miss_from_extstore", {"cuckood_flash_misses_total", "Disk reads that gave no item."}},
  {"badcrc_from_extstore", {"cuckood_flash_bad_checksums_total", "Disk reads that gave damaged bytes."}},
  {"get_aborted_extstore", {"cuckood_flash_timeouts_total", "Misses because the disk was late."}},
  {"extstore_io_errors", {"cuckood_flash_io_errors_total", "Disk reads and writes that failed."}},
  {"extstore_failed", {"cuckood_flash_failed", "1 once the disk has been given up."}},
  {"extstore_objects_dropped", {"cuckood_flash_dropped_total", "Items lost because the disk fell behind the writers."}},
  {"extstore_bytes_buffered", {"cuckood_flash_buffered_bytes", "Bytes waiting to be written to disk."}},
  {"extstore_memory_pressure", {"cuckood_flash_buffer_percent", "How full the write buffer is."}},
  {"extstore_memory_bytes", {"cuckood_flash_memory_bytes", "The part of -m with the disk's index and buffers."}},

  {"extstore_limit_maxbytes", {"memcached_extstore_bytes_limit", "Room for items on disk."}},
  {"extstore_io_queue", {"memcached_extstore_io_queue_depth", "Disk reads that are waiting."}},
  {"extstore_objects_read", {"memcached_extstore_objects_read_total", "Items read from disk."}},
  {"extstore_objects_written", {"memcached_extstore_objects_written_total", "Items written to disk."}},
  {"extstore_objects_used", {"memcached_extstore_objects_used", "Items on disk."}},
  {"extstore_objects_evicted", {"memcached_extstore_objects_evicted_total", "Live items removed from disk."}},
  {"extstore_bytes_read", {"memcached_extstore_bytes_read_total", "Bytes of items read from disk."}},
  {"extstore_bytes_written", {"memcached_extstore_bytes_written_total", "Bytes written to disk."}},
  {"extstore_bytes_used", {"memcached_extstore_bytes_used", "Bytes of items on disk."}},
  {"extstore_bytes_evicted", {"memcached_extstore_bytes_evicted_total", "Bytes of live items removed from disk."}},
  {"extstore_bytes_fragmented", {"memcached_extstore_bytes_fragmented", "Bytes on disk of items that have gone."}},
  {"extstore_compact_rescues", {"memcached_extstore_compact_rescued_total", "Live items copied before they were overwritten."}},

  // The log has no pages, so these count it in pieces of memcached's usual page size.
  {"extstore_page_allocs", {"memcached_extstore_pages_allocated_total", "Pieces of 64 MiB begun."}},
  {"extstore_page_evictions", {"memcached_extstore_pages_evicted_total", "Pieces of 64 MiB reused."}},
  {"extstore_pages_used", {"memcached_extstore_pages_used", "Pieces of 64 MiB in use."}},
  {"extstore_pages_free", {"memcached_extstore_pages_free", "Pieces of 64 MiB not yet used."}},
  // These events do not happen here.
  {"extstore_page_reclaims", {"memcached_extstore_pages_reclaimed_total", "Always 0."}},
  {"extstore_compact_lost", {"memcached_extstore_compact_lost_total", "Always 0."}},
  {"extstore_compact_skipped", {"memcached_extstore_compact_skipped_total", "Always 0."}},
  {"extstore_compact_resc_cold", {}},
  {"extstore_compact_resc_old", {}},
  {"get_oom_extstore", {}},
});
// clang-format on

using FlashCounts = NamedCounts<kFlashStats>;

}  // namespace cuckood::store
