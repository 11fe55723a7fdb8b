#pragma once

#include <thread>

#include "server/os/process.hpp"
#include "server/service/service.hpp"

namespace cuckood::server {

// For a test that must reach into a whole server.
struct RunHooks {
  std::uint64_t seed = secret_number();
  unsigned fingerprint_bits = store::FlashConfig::kFingerprintBits;
  // It may start a thread, which is stopped with the server's own.
  std::function<std::jthread(Service&)> before_serving = [](Service&) { return std::jthread{}; };
};

// The server's whole life. Returns its exit status, or throws if it cannot start or save.
[[nodiscard]] int run_server(Options options, const RunHooks& hooks = {});

}  // namespace cuckood::server
