# A user's project, which knows only the installed package.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)
find_package(cuckood 0.1 REQUIRED)
add_executable(tour tour.cpp)
target_link_libraries(tour PRIVATE cuckood::client)
