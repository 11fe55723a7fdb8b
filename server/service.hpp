#pragma once

#include <atomic>
#include <functional>

#include "server/net/clients.hpp"
#include "server/options/options.hpp"
#include "server/security/credentials.hpp"
#include "server/stats/counters.hpp"
#include "server/transfer_budget.hpp"
#include "store/store.hpp"

namespace cuckood::server {

// What all connections share. Each part is constant or thread-safe.
struct Service {
  // The clock must outlive it. Throws StartError if the users or the certificates are bad.
  Service(Options settings, const store::Clock& time)
      : options{std::move(settings)},
        clock{time},
        store{options.store, time},
        counters{options.threads + 1} {}

  // The thread that accepts connections counts after the workers.
  [[nodiscard]] Counters& acceptor_counters() { return counters.of_thread(options.threads); }

  const Options options;
  const store::Clock& clock;
  Credentials credentials{options, clock};
  store::Store store;
  TransferBudget transfers{store};
  CounterBoard counters;
  Clients clients;
  std::atomic<bool> is_accepting{true};
  std::function<void()> request_shutdown;  // Set before serving starts.
};

}  // namespace cuckood::server
