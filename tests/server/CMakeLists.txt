add_unit_tests(session_tests SANITIZED
  SOURCES connection_test.cpp hot_keys_test.cpp session_test.cpp
  LIBRARIES cuckood_server_net)
