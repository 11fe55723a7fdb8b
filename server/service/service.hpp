#pragma once

#include <semaphore>

#include <atomic>
#include <functional>

#include "server/config/options.hpp"
#include "server/service/access.hpp"
#include "server/service/audit_log.hpp"
#include "server/service/clients.hpp"
#include "server/service/detail.hpp"
#include "server/service/handover_state.hpp"
#include "server/service/memory_limit.hpp"
#include "server/service/transfer_budget.hpp"
#include "server/service/watchers.hpp"
#include "server/stats/counts.hpp"
#include "store/store.hpp"

namespace cuckood::server {

namespace moving {
class Gate;
}

// What all connections share. Each part is constant or thread-safe.
struct Service {
  // The clock must outlive it. Throws StartError if the users, tenants or certificates are bad.
  Service(Options settings, const store::Clock& time, std::uint64_t seed = 0)
      : options{std::move(settings)},
        clock{time},
        store{options.store_config(seed, credentials.tenants_at_start()), time},
        counts{options.threads + 1} {}

  // The thread that accepts connections counts after the workers.
  [[nodiscard]] ThreadCounts& acceptor_counts() { return counts.of_thread(options.threads); }

  const Options options;
  const store::Clock& clock;
  const store::Tick started_at = clock.read().tick;
  Credentials credentials{options, clock};
  store::Store store;
  TransferBudget transfers{store};
  ServerCounts counts;
  Access access{credentials, store, counts};
  Clients clients;
  MemoryLimit memory{store, options, clients};
  Watchers watchers{store, access};
  Detail detail{store, options.detail_delimiters, options.given_delimiter&& options.allows_dumps};
  store::KeySample read_keys;  // The mark is for a hit.
  // Each `stats prefixes` takes memory and time, so only so many run at once.
  std::counting_semaphore<> survey_turns{2};
  store::Signal survey_ended;
  AuditLog audit;
  HandoverState handover;
  moving::Gate* move = nullptr;  // Set before serving starts, if there is a move from memcached.
  std::atomic<bool> is_accepting{true};
  std::function<void()> request_shutdown;  // Set before serving starts.
};

}  // namespace cuckood::server
