find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)
find_package(OpenSSL 3 REQUIRED)
find_package(spdlog REQUIRED)

# All that tests can drive without a socket.
add_library(cuckood_commands STATIC
  cgroup.cpp
  commands/admin.cpp
  commands/arithmetic.cpp
  commands/join.cpp
  commands/listings.cpp
  commands/login.cpp
  commands/reads.cpp
  commands/session.cpp
  commands/upload.cpp
  commands/writes.cpp
  log.cpp
  metrics/page.cpp
  net/clients.cpp
  options/values.cpp
  security/credentials.cpp
  security/tls_context.cpp
  security/users.cpp
  stats/figures.cpp
  stats/top_keys.cpp
  transfer_budget.cpp)
target_compile_definitions(cuckood_commands PUBLIC CUCKOOD_RELEASE="${PROJECT_VERSION}")
target_link_libraries(cuckood_commands
  PUBLIC cuckood_protocol cuckood_store fmt::fmt OpenSSL::SSL
  PRIVATE Boost::json spdlog::spdlog)

# The rest but for main(), which tests replace.
add_library(cuckood_server STATIC
  metrics/endpoint.cpp
  net/connection.cpp
  net/listen.cpp
  net/sender.cpp
  net/serve.cpp
  net/tls_stream.cpp
  net/transport.cpp
  net/worker.cpp
  options/command_line.cpp
  options/extended.cpp
  options/options.cpp
  options/security.cpp
  process.cpp
  snapshot_file.cpp)
target_link_libraries(cuckood_server PUBLIC cuckood_commands PRIVATE Boost::headers CLI11::CLI11)
# These run once, or once a scrape, and the optimiser would double their build time.
set_source_files_properties(cgroup.cpp metrics/endpoint.cpp metrics/page.cpp options/command_line.cpp
                            PROPERTIES COMPILE_OPTIONS -O1)

add_executable(cuckood main.cpp)
target_link_libraries(cuckood PRIVATE cuckood_server)
install(TARGETS cuckood)
