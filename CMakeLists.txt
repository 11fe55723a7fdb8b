cmake_minimum_required(VERSION 3.25)
project(cuckood VERSION 0.3.0 LANGUAGES CXX
        DESCRIPTION "An in-memory cache server that speaks memcached's protocol")

option(BUILD_TESTING "Build the tests and benchmarks" ON)
option(CUCKOOD_BUILD_CLIENT "Build the client library, cuckoo-cli and cuckoo-bench" ON)
option(CUCKOOD_WERROR "Treat warnings as errors" OFF)
set(CUCKOOD_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers $<$<BOOL:${CUCKOOD_WERROR}>:-Werror>)
# musl takes its threads' stack size from here, and would give them 128 KiB. glibc ignores it.
add_link_options(LINKER:-z,stack-size=1048576)
# Most of a file's build time goes on its headers, so builds that run only once compile each target
# or group of layers as one file. A name in an anonymous namespace must be unique within that.
if(CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
  # GCC takes an included source file for a header that other files might share.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()
if(CUCKOOD_SANITIZE)
  add_compile_options(-fsanitize=${CUCKOOD_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g1 -UNDEBUG)
  # Asio has fences that ThreadSanitizer does not model, beside the locks that it does.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  add_link_options(-fsanitize=${CUCKOOD_SANITIZE})
  add_compile_definitions(CUCKOOD_SANITIZED)
endif()

# Includes name their layer, as in "store/store.hpp".
include_directories(${PROJECT_SOURCE_DIR})

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

# add_layer(server/net TARGETS...) makes the target cuckood_server_net of that folder's sources, and
# links it to the targets. tests/layers.py has the order in which folders may use each other.
#
# In a unity build, the layers that are added while `unit` has one value are compiled as one file.
function(add_layer folder)
  string(REPLACE "/" "_" target cuckood_${folder})
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  set(compiled ${target})
  if(CMAKE_UNITY_BUILD AND unit)
    set(compiled cuckood_${unit}_unit)
  elseif(NOT sources)
    add_library(${target} INTERFACE)
    target_link_libraries(${target} INTERFACE ${ARGN})
    return()
  endif()
  if(NOT TARGET ${compiled})
    add_library(${compiled} STATIC)
    target_compile_options(${compiled} PRIVATE ${unit_options})
  endif()
  target_sources(${compiled} PRIVATE ${sources})
  if(NOT TARGET ${target})
    add_library(${target} ALIAS ${compiled})
  endif()
  foreach(library ${ARGN})
    set(real "")
    if(TARGET ${library})
      get_target_property(real ${library} ALIASED_TARGET)
    endif()
    if(NOT real STREQUAL compiled)
      target_link_libraries(${compiled} PUBLIC ${library})
    endif()
  endforeach()
endfunction()

add_subdirectory(store)
add_subdirectory(protocol)
add_subdirectory(server)
add_layer(client/traffic fmt::fmt)  # The store's tests use it too.
if(CUCKOOD_BUILD_CLIENT)
  add_subdirectory(client)
  add_subdirectory(docker)
  add_subdirectory(packaging)
endif()
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
