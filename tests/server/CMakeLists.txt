add_unit_tests(session_tests SANITIZED
  SOURCES connection_test.cpp hot_keys_test.cpp session_test.cpp
  LIBRARIES cuckood_server_net)

add_library(odd_system MODULE odd_system.cpp)
set_target_properties(odd_system PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
