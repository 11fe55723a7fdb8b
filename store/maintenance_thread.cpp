#include "store/maintenance_thread.hpp"

#include <pthread.h>

namespace cuckood::store {
namespace {

using namespace std::chrono_literals;

template <class Step>
void repeat(const std::stop_token& stop, Wakeup& wakeup, std::chrono::milliseconds longest_sleep,
            Step step) {
  const std::stop_callback wake_to_stop{stop, [&] { wakeup.signal(); }};
  while (!stop.stop_requested()) {
    if (step()) {
      // A worker that shares this core should wait for one step, not for a whole time slice.
      std::this_thread::yield();
    } else {
      wakeup.wait_for(longest_sleep);
    }
  }
}

void maintain(const std::stop_token& stop, Store& store, Wakeup& wakeup) {
  pthread_setname_np(pthread_self(), "maintenance");
  // Nothing signals that an item has expired or that dead bytes have piled up.
  repeat(stop, wakeup, 250ms, [&] { return store.maintenance_step(); });
}

// A virtual machine can take 3 ms over one huge page, which cannot be split into steps. Only at
// idle priority does a worker interrupt it. The other work holds locks, so it cannot run that low.
void fault_in(const std::stop_token& stop, PagePool& pool) {
  pthread_setname_np(pthread_self(), "prefault");
  const sched_param no_priority{};
  pthread_setschedparam(pthread_self(), SCHED_IDLE, &no_priority);
  repeat(stop, pool.growth(), 1h, [&] { return pool.fault_in_ahead(); });
}

}  // namespace

MaintenanceThread::MaintenanceThread(Store& store)
    : maintenance_{maintain, std::ref(store), std::ref(store.shared_.wakeup)},
      prefault_{fault_in, std::ref(store.shared_.pool)} {}

}  // namespace cuckood::store
