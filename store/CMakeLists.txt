find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_library(cuckood_store STATIC
  entry.cpp
  eviction/harvest.cpp
  eviction/reclaimer.cpp
  index/cuckoo_index.cpp
  memory/item_log.cpp
  memory/page_pool.cpp
  policy/ghost_filter.cpp
  policy/ghosts.cpp
  policy/history.cpp
  policy/policy.cpp
  policy/rule.cpp
  policy/sampler.cpp
  policy/shadows.cpp
  policy/shard_policy.cpp
  policy/simulator.cpp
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
