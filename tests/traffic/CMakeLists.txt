add_library(cuckood_traffic STATIC mixed.cpp phases.cpp player.cpp workloads.cpp)
target_link_libraries(cuckood_traffic PUBLIC fmt::fmt)

if(CUCKOOD_BUILD_CLIENT)
  add_executable(traffic-bench over_tcp.cpp)
  target_link_libraries(traffic-bench PRIVATE cuckood_traffic cuckood_client)
endif()
