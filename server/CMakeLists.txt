find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)
find_package(spdlog REQUIRED)

add_layer(server/os Boost::json fmt::fmt spdlog::spdlog)
add_layer(server/config cuckood_server_os cuckood_protocol cuckood_store_base CLI11::CLI11)
target_compile_definitions(cuckood_server_config PUBLIC CUCKOOD_RELEASE="${PROJECT_VERSION}")
add_layer(server/security cuckood_server_config cuckood_protocol_tls)
add_layer(server/stats cuckood_store_base)
add_layer(server/service cuckood_server_security cuckood_server_stats cuckood_store)
add_layer(server/report cuckood_server_service)
add_layer(server/session cuckood_server_report)
add_layer(server/net cuckood_server_session)
add_layer(server/app cuckood_server_net cuckood_store_snapshot)

# These run once, or once a scrape, and the optimiser would double their build time.
target_compile_options(cuckood_server_config PRIVATE -O1)
set_source_files_properties(os/cgroup.cpp net/listen.cpp net/metrics_endpoint.cpp
                            report/metrics_page.cpp PROPERTIES COMPILE_OPTIONS -O1)
if(CUCKOOD_SANITIZE)
  foreach(layer app config os report security)
    target_compile_options(cuckood_server_${layer} PRIVATE -O0)
  endforeach()
endif()

add_executable(cuckood main.cpp)
target_link_libraries(cuckood PRIVATE cuckood_server_app)
install(TARGETS cuckood)
