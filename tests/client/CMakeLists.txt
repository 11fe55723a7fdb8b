add_unit_tests(client_tests
  SOURCES driver_test.cpp library_test.cpp terminal_test.cpp workload_test.cpp
  LIBRARIES cuckood_bench cuckood_cli Threads::Threads)
