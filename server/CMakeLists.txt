find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)
find_package(spdlog REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)  # Its headers alone, so no library is shipped.
find_library(SECCOMP_LIBRARY seccomp REQUIRED)

add_library(cuckood_toml INTERFACE)
target_include_directories(cuckood_toml SYSTEM INTERFACE ${TOML_INCLUDE_DIR})
target_compile_definitions(cuckood_toml INTERFACE TOML_ENABLE_FORMATTERS=0)

add_library(cuckood_release INTERFACE)
target_compile_definitions(cuckood_release INTERFACE CUCKOOD_RELEASE="${PROJECT_VERSION}")

# No request runs much of these, and the optimiser would double their build time.
set(unit setup)
set(unit_options -O1)
if(CUCKOOD_SANITIZE)
  set(unit_options -O0)
endif()
add_layer(server/os Boost::json fmt::fmt spdlog::spdlog ${SECCOMP_LIBRARY})
add_layer(server/config cuckood_server_os cuckood_protocol cuckood_store_base cuckood_release
          CLI11::CLI11)
add_layer(server/security cuckood_server_config cuckood_protocol_tls cuckood_toml)
set_source_files_properties(net/listen.cpp net/metrics_endpoint.cpp report/metrics_page.cpp
                            PROPERTIES COMPILE_OPTIONS ${unit_options})
unset(unit_options)

set(unit session)
add_layer(server/stats cuckood_store_base)
add_layer(server/service cuckood_server_security cuckood_server_stats cuckood_store)
add_layer(server/moving cuckood_server_service)
add_layer(server/report cuckood_server_moving)
add_layer(server/session cuckood_server_report)

set(unit net)
add_layer(server/net cuckood_server_session)
set(unit app)
add_layer(server/handover cuckood_server_net)
add_layer(server/app cuckood_server_handover)

add_executable(cuckood main.cpp)
target_link_libraries(cuckood PRIVATE cuckood_server_app)
install(TARGETS cuckood)
