#pragma once

#include "server/session/session.hpp"
#include "tests/fuzz/small_store.hpp"

namespace cuckood::fuzz {

struct SmallService {
  static server::Options small_options() {
    server::Options options;
    options.threads = 1;
    options.shards = small_store(true).shards;
    options.fixed_memory_bytes = options.memory_bytes = 2 * store::kMiB;
    return options;
  }

  store::ManualClock clock;
  server::Service service{small_options(), clock};
  std::unique_ptr<server::Workspace> workspace =
      std::make_unique<server::Workspace>(service.counts.of_thread(0));
};

}  // namespace cuckood::fuzz
