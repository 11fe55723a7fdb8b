add_executable(restless-cuckood restless_server.cpp)
target_link_libraries(restless-cuckood PRIVATE cuckood_server)
target_compile_options(restless-cuckood PRIVATE -O1)
