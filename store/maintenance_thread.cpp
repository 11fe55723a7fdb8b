#include "store/maintenance_thread.hpp"

#include <pthread.h>

#include "store/background_compression.hpp"
#include "store/flash_reader.hpp"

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

void train(const std::stop_token& stop, Store& store, Trainer& trainer) {
  become_idle_thread("training");
  repeat(stop, trainer.has_work, 1h, [&] {
    // On busy cores even this takes a second, and so the standby gets the work.
    const auto until = processor_time() + 5ms;
    while (trainer.is_due() && !stop.stop_requested() && processor_time() < until) {
    }
    return store.training_step();
  });
}

// Until there is a dictionary, items are evicted that would have fitted.
void stand_by_for_training(const std::stop_token& stop, Store& store, Trainer& trainer) {
  pthread_setname_np(pthread_self(), "training-busy");
  repeat(stop, trainer.has_work_for_standby, 1h, [&] {
    for (int waits = 0; waits < 10; ++waits) {
      if (!trainer.is_due()) return false;
      std::this_thread::sleep_for(10ms);
    }
    return store.training_step();
  });
}

void write_to_disk(const std::stop_token& stop, Store& store) {
  pthread_setname_np(pthread_self(), "disk-writer");
  FlashTier& tier = *store.flash();
  repeat(stop, tier.has_writing(), 1h, [&] { return tier.write_step(store.clock().read()); });
}

void read_from_disk(const std::stop_token& stop, FlashReader& reader) {
  pthread_setname_np(pthread_self(), "disk-reader");
  // Such a thread does not interrupt a worker when its read completes.
  const sched_param no_priority{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &no_priority);
  reader.serve_until(stop);
}

}  // namespace

MaintenanceThread::MaintenanceThread(Store& store)
    : maintenance_{maintain, std::ref(store), std::ref(store.shared_.wakeup)},
      prefault_{fault_in, std::ref(store.shared_.pool)} {
  if (store.flash() != nullptr) {
    disk_.emplace_back(write_to_disk, std::ref(store));
    for (std::size_t count = 0; count < store.flash()->config().reader_threads; ++count)
      disk_.emplace_back(read_from_disk, std::ref(*store.flash_reader_));
  }
  if (!store.compression_) return;
  Trainer& trainer = store.compression_->trainer();
  training_ = std::jthread{train, std::ref(store), std::ref(trainer)};
  standby_ = std::jthread{stand_by_for_training, std::ref(store), std::ref(trainer)};
}

}  // namespace cuckood::store
