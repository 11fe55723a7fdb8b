find_package(absl REQUIRED)
find_package(libcuckoo REQUIRED)

add_executable(store-bench EXCLUDE_FROM_ALL store/geometry.cpp store/locks.cpp store/lookups.cpp
               store/main.cpp store/scaling.cpp store/sizes.cpp)
target_link_libraries(store-bench
  PRIVATE cuckood_store absl::flat_hash_map libcuckoo::libcuckoo fmt::fmt)

if(CUCKOOD_BUILD_CLIENT)
  add_executable(traffic-bench traffic.cpp)
  target_link_libraries(traffic-bench PRIVATE cuckood_client_traffic cuckood_client cuckood_store)
endif()
