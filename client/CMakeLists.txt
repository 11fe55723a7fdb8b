find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)
find_package(OpenSSL 3 REQUIRED)

add_library(cuckood_client STATIC library/address.cpp library/client.cpp library/login.cpp
            library/reply.cpp library/request.cpp library/socket.cpp library/text.cpp library/tls.cpp)
target_link_libraries(cuckood_client PRIVATE OpenSSL::SSL)
add_library(cuckood::client ALIAS cuckood_client)
target_compile_features(cuckood_client PUBLIC cxx_std_20)
# Users link the installed archive with any compiler, and into shared objects too.
set_target_properties(cuckood_client PROPERTIES EXPORT_NAME client PUBLIC_HEADER library/client.hpp
                      POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF)
target_compile_options(cuckood_client PRIVATE -fno-semantic-interposition)

add_library(cuckood_terminal STATIC terminal/command_line.cpp terminal/security_options.cpp
            terminal/table.cpp terminal/units.cpp)
target_compile_definitions(cuckood_terminal PRIVATE CUCKOOD_VERSION="${PROJECT_VERSION}")
target_link_libraries(cuckood_terminal PUBLIC cuckood_client fmt::fmt PRIVATE CLI11::CLI11)

# What runs for every request is optimised; what runs once is built quickly.
set(bench_hot_sources bench/contents.cpp bench/dialect.cpp bench/driver.cpp bench/generator.cpp
    bench/histogram.cpp bench/trace.cpp bench/trace_rows.cpp bench/worker.cpp)
set(bench_cold_sources bench/experiment.cpp bench/html_report.cpp bench/json_report.cpp
    bench/measurement.cpp bench/options.cpp bench/plot.cpp bench/run.cpp bench/sample_values.cpp
    bench/summary.cpp)
set_source_files_properties(${bench_cold_sources} terminal/command_line.cpp
                            PROPERTIES COMPILE_OPTIONS -O1)
add_library(cuckood_bench STATIC ${bench_hot_sources} ${bench_cold_sources})
target_link_libraries(cuckood_bench PUBLIC cuckood_terminal PRIVATE Boost::json Threads::Threads)
add_executable(cuckoo-bench bench/main.cpp)
target_link_libraries(cuckoo-bench PRIVATE cuckood_bench)

add_library(cuckood_cli STATIC cli/arguments.cpp cli/dashboard.cpp cli/statistics.cpp cli/top.cpp)
target_link_libraries(cuckood_cli PUBLIC cuckood_terminal PRIVATE Boost::json)
target_compile_options(cuckood_cli PRIVATE -O1)
add_executable(cuckoo-cli cli/main.cpp)
target_link_libraries(cuckoo-cli PRIVATE cuckood_cli)

install(TARGETS cuckoo-bench cuckoo-cli COMPONENT client)
install(TARGETS cuckood_client EXPORT cuckood
        ARCHIVE COMPONENT client
        PUBLIC_HEADER DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/cuckood COMPONENT client
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/cuckood)
install(EXPORT cuckood NAMESPACE cuckood:: FILE cuckoodTargets.cmake
        DESTINATION ${package_directory} COMPONENT client)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(cuckoodConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cuckoodConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/cuckoodConfigVersion.cmake
        DESTINATION ${package_directory} COMPONENT client)
