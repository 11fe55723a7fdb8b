# The benchmark's parsers, without the rest of it, which is slow to build under sanitizers.
add_library(fuzzed_bench STATIC EXCLUDE_FROM_ALL ../../client/bench/contents.cpp
            ../../client/bench/dialect.cpp ../../client/bench/trace.cpp
            ../../client/bench/trace_rows.cpp)
target_link_libraries(fuzzed_bench PUBLIC cuckood_client fmt::fmt)

add_custom_target(fuzzers)

# Only `./dev fuzz` builds these, with Clang. Other builds define them for the linter's sake.
function(add_fuzzer name)
  add_executable(${name}-fuzzer EXCLUDE_FROM_ALL ${name}_fuzzer.cpp)
  target_link_libraries(${name}-fuzzer PRIVATE ${ARGN})
  target_link_options(${name}-fuzzer PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name}-fuzzer)
endfunction()

add_fuzzer(handover cuckood_server_session)
# Without the rest of these layers, whose event loop is slow to build under sanitizers.
set(without_asio handover/channel.cpp handover/meeting.cpp handover/tunnel.cpp
    handover/unix_transport.cpp net/sender.cpp net/tls_stream.cpp)
list(TRANSFORM without_asio PREPEND ../../server/)
target_sources(handover-fuzzer PRIVATE ${without_asio})
add_fuzzer(move cuckood_server_session)
add_fuzzer(reply fuzzed_bench Threads::Threads)
add_fuzzer(session cuckood_server_session fuzzed_bench)
add_fuzzer(snapshot cuckood_store)
add_fuzzer(trace fuzzed_bench)
