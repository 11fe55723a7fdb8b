add_unit_tests(session_tests SANITIZED
  SOURCES connection_test.cpp hot_keys_test.cpp session_test.cpp
  LIBRARIES cuckood_server_net)
add_unit_tests(isolation_tests SOURCES isolation_test.cpp LIBRARIES cuckood_server_session)

foreach(preloaded faulty_disk odd_system)
  add_library(${preloaded} MODULE ${preloaded}.cpp)
  set_target_properties(${preloaded} PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()
