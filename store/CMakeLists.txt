find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
# zstd allows its calls for training with fixed settings only in a static link.
find_library(ZSTD_LIBRARY libzstd.a REQUIRED)

add_library(cuckood_xxhash INTERFACE)
target_include_directories(cuckood_xxhash SYSTEM INTERFACE ${XXHASH_INCLUDE_DIR})

set(unit store)
add_layer(store/base cuckood_xxhash Threads::Threads)
add_layer(store/memory cuckood_store_base)
add_layer(store/compression cuckood_store_memory ${ZSTD_LIBRARY})
add_layer(store/item cuckood_store_compression)
add_layer(store/index cuckood_store_memory)
add_layer(store/policy cuckood_store_index cuckood_store_item)
add_layer(store/flash cuckood_store_index cuckood_store_item)
add_layer(store/shard cuckood_store_policy cuckood_store_flash)
add_layer(store/maintenance cuckood_store_shard)
add_layer(store cuckood_store_maintenance)
add_layer(store/snapshot cuckood_store)
