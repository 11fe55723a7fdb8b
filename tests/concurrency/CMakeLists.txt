add_executable(restless-cuckood restless_server.cpp)
target_link_libraries(restless-cuckood PRIVATE cuckood_server_app)
target_compile_options(restless-cuckood PRIVATE -O1)
