add_unit_tests(security_tests SOURCES system_call_filter_test.cpp users_test.cpp
               LIBRARIES cuckood_server_security)
