find_package(GTest REQUIRED)
include(GoogleTest)

# What is also run under the sanitizers: build this target, then `ctest -L sanitized`.
add_custom_target(sanitized_tests)

# One GoogleTest program: add_unit_tests(name [SANITIZED] SOURCES files... LIBRARIES targets...)
function(add_unit_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SANITIZED" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock_main)
  # Test bodies gain nothing from the optimiser, and it doubles their build time.
  target_compile_options(${name} PRIVATE -O1)
  set(label plain)
  if(arg_SANITIZED)
    set(label sanitized)
    add_dependencies(sanitized_tests ${name})
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300 LABELS ${label})
endfunction()

add_subdirectory(benchmarks)
add_subdirectory(concurrency)
add_subdirectory(operations)
add_subdirectory(security)
add_subdirectory(server)
add_subdirectory(simulation)
add_subdirectory(store)

if(CUCKOOD_BUILD_CLIENT)
  add_subdirectory(client)
  add_subdirectory(fuzz)
endif()
