find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)
find_package(OpenSSL 3 REQUIRED)

file(GLOB library_sources CONFIGURE_DEPENDS library/*.cpp)
add_library(cuckood_client STATIC ${library_sources})
target_link_libraries(cuckood_client PRIVATE OpenSSL::SSL)
add_library(cuckood::client ALIAS cuckood_client)
target_compile_features(cuckood_client PUBLIC cxx_std_20)
# Users link the installed archive with any compiler, and into shared objects too.
set_target_properties(cuckood_client PROPERTIES EXPORT_NAME client PUBLIC_HEADER library/client.hpp
                      POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF)
target_compile_options(cuckood_client PRIVATE -fno-semantic-interposition)

file(GLOB terminal_sources CONFIGURE_DEPENDS terminal/*.cpp)
add_library(cuckood_terminal STATIC ${terminal_sources})
target_compile_options(cuckood_terminal PRIVATE -O1)
target_compile_definitions(cuckood_terminal PRIVATE CUCKOOD_VERSION="${PROJECT_VERSION}")
target_link_libraries(cuckood_terminal PUBLIC cuckood_client Boost::json fmt::fmt PRIVATE CLI11::CLI11)

# What runs for every request is optimised; what runs once is built quickly.
add_library(cuckood_load STATIC bench/contents.cpp bench/dialect.cpp bench/driver.cpp
            bench/generator.cpp bench/histogram.cpp bench/outages.cpp bench/trace.cpp
            bench/trace_rows.cpp bench/versions.cpp bench/worker.cpp)
target_link_libraries(cuckood_load PUBLIC cuckood_terminal Threads::Threads)
add_library(cuckood_bench STATIC bench/experiment.cpp bench/html_report.cpp bench/json_report.cpp
            bench/measurement.cpp bench/options.cpp bench/pattern.cpp bench/plot.cpp bench/run.cpp
            bench/sample_values.cpp bench/summary.cpp)
target_compile_options(cuckood_bench PRIVATE -O1)
target_link_libraries(cuckood_bench PUBLIC cuckood_load cuckood_client_traffic)
add_executable(cuckoo-bench bench/main.cpp)
target_link_libraries(cuckoo-bench PRIVATE cuckood_bench)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
list(FILTER cli_sources EXCLUDE REGEX /main.cpp$)
add_library(cuckood_cli STATIC ${cli_sources})
target_link_libraries(cuckood_cli PUBLIC cuckood_terminal PRIVATE OpenSSL::Crypto Threads::Threads)
target_compile_options(cuckood_cli PRIVATE -O1)
add_executable(cuckoo-cli cli/main.cpp)
target_link_libraries(cuckoo-cli PRIVATE cuckood_cli)

install(TARGETS cuckoo-bench cuckoo-cli COMPONENT client)
foreach(tool cuckoo-bench cuckoo-cli)
  install(FILES ../packaging/completions.bash RENAME ${tool} COMPONENT client
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()
install(TARGETS cuckood_client EXPORT cuckood
        ARCHIVE COMPONENT client
        PUBLIC_HEADER DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/cuckood COMPONENT client
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/cuckood)
install(EXPORT cuckood NAMESPACE cuckood:: FILE cuckoodTargets.cmake
        DESTINATION ${package_directory} COMPONENT client)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(cuckoodConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cuckoodConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/cuckoodConfigVersion.cmake
        DESTINATION ${package_directory} COMPONENT client)
