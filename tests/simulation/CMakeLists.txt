add_executable(simulate handover.cpp main.cpp model.cpp node.cpp process.cpp simulation.cpp user.cpp
               wire.cpp)
target_link_libraries(simulate PRIVATE cuckood_server_handover)
target_compile_options(simulate PRIVATE -O1)
add_dependencies(sanitized_tests simulate)
add_test(NAME Simulation.FirstSeeds COMMAND simulate 0 1 6)
set_tests_properties(Simulation.FirstSeeds PROPERTIES TIMEOUT 300 LABELS sanitized)
