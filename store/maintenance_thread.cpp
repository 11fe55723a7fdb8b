#include "store/maintenance_thread.hpp"

#include <pthread.h>

#include "store/background_compression.hpp"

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

// Only at idle priority does a worker interrupt work that cannot be split into steps. Work that
// holds locks cannot run that low.
void become_idle_thread(const char* name) {
  pthread_setname_np(pthread_self(), name);
  const sched_param no_priority{};
  pthread_setschedparam(pthread_self(), SCHED_IDLE, &no_priority);
}

// A virtual machine can take 3 ms over one huge page.
void fault_in(const std::stop_token& stop, PagePool& pool) {
  become_idle_thread("prefault");
  repeat(stop, pool.growth(), 1h, [&] { return pool.fault_in_ahead(); });
}

void train(const std::stop_token& stop, Store& store, Wakeup& wakeup) {
  become_idle_thread("training");
  repeat(stop, wakeup, 1h, [&] { return store.training_step(); });
}

}  // namespace

MaintenanceThread::MaintenanceThread(Store& store)
    : maintenance_{maintain, std::ref(store), std::ref(store.shared_.wakeup)},
      prefault_{fault_in, std::ref(store.shared_.pool)} {
  if (!store.compression_) return;
  training_ =
      std::jthread{train, std::ref(store), std::ref(store.compression_->trainer().has_work)};
}

}  // namespace cuckood::store
