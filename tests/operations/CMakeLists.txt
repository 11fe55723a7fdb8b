add_unit_tests(operations_tests SOURCES cgroup_test.cpp metrics_test.cpp
               LIBRARIES cuckood_server_report)
