#pragma once

#include <thread>

#include "server/service/service.hpp"

namespace cuckood::server {

// For a test that must reach into a whole server.
struct RunHooks {
  unsigned fingerprint_bits = store::FlashConfig::kFingerprintBits;
  // It may start a thread, which is stopped with the server's own.
  std::function<std::jthread(Service&)> before_serving = [](Service&) { return std::jthread{}; };
};

// The server's whole life. Returns its exit status, or throws if it cannot start or save.
[[nodiscard]] int run_server(Options options, const RunHooks& hooks = {});

}  // namespace cuckood::server
