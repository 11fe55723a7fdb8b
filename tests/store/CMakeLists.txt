add_unit_tests(store_tests
  SOURCES compression_test.cpp expiry_test.cpp flash_faults_test.cpp flash_index_test.cpp
          flash_restart_test.cpp flash_test.cpp ghost_filter_test.cpp host_test.cpp index_test.cpp
          memory_test.cpp snapshot_test.cpp tenants_test.cpp value_joiner_test.cpp
  LIBRARIES cuckood_store)
add_unit_tests(policy_tests
  SOURCES curve_test.cpp miss_ratio_test.cpp policy_test.cpp
  LIBRARIES cuckood_store cuckood_client_traffic)
add_unit_tests(store_stress_tests SANITIZED
  SOURCES poison_test.cpp threads_test.cpp
  LIBRARIES cuckood_store)
