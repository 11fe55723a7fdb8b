find_package(GTest REQUIRED)
include(GoogleTest)

# One GoogleTest program: add_unit_tests(name SOURCES files... LIBRARIES targets...)
function(add_unit_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock_main)
  # Test bodies gain nothing from the optimiser, and it doubles their build time.
  target_compile_options(${name} PRIVATE -O1)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
endfunction()

if(CUCKOOD_BUILD_CLIENT)
  add_subdirectory(client)
endif()
