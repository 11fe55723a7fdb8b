find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_library(cuckood_store STATIC
  entry.cpp
  eviction/ghost_filter.cpp
  eviction/harvest.cpp
  eviction/reclaimer.cpp
  index/cuckoo_index.cpp
  memory/item_log.cpp
  memory/page_pool.cpp
  scan.cpp
  shard.cpp
  snapshot/blocks.cpp
  snapshot/load.cpp
  snapshot/save.cpp
  spool.cpp
  stats.cpp
  store.cpp
  upkeep_thread.cpp)
target_include_directories(cuckood_store SYSTEM PUBLIC ${XXHASH_INCLUDE_DIR})
target_link_libraries(cuckood_store PUBLIC Threads::Threads)
