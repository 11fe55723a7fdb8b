find_package(spdlog REQUIRED)

# All that tests can drive without a socket.
add_library(cuckood_commands STATIC
  commands/admin.cpp
  commands/arithmetic.cpp
  commands/listings.cpp
  commands/reads.cpp
  commands/session.cpp
  commands/upload.cpp
  commands/writes.cpp
  log.cpp
  net/clients.cpp
  stats/figures.cpp
  transfer_budget.cpp)
target_compile_definitions(cuckood_commands PUBLIC CUCKOOD_RELEASE="${PROJECT_VERSION}")
target_link_libraries(cuckood_commands
  PUBLIC cuckood_protocol cuckood_store fmt::fmt
  PRIVATE spdlog::spdlog)

add_executable(cuckood
  main.cpp
  net/connection.cpp
  net/listen.cpp
  net/sender.cpp
  net/serve.cpp
  net/transport.cpp
  net/worker.cpp
  options/command_line.cpp
  options/extended.cpp
  options/options.cpp
  options/values.cpp
  process.cpp)
target_link_libraries(cuckood PRIVATE cuckood_commands Boost::headers CLI11::CLI11)
install(TARGETS cuckood)
