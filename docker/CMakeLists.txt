add_executable(docker-entrypoint EXCLUDE_FROM_ALL entrypoint.cpp)
