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

// Only at SCHED_IDLE does a worker interrupt work that cannot be split into steps. Work that holds
// locks cannot run that low.
void start_as(const char* name, std::optional<int> scheduling = std::nullopt) {
  pthread_setname_np(pthread_self(), name);
  const sched_param no_priority{};
  if (scheduling) pthread_setschedparam(pthread_self(), *scheduling, &no_priority);
}

void maintain(const std::stop_token& stop, Store& store, Wakeup& wakeup) {
  start_as("maintenance");
  // Nothing signals that an item has expired or that dead bytes have piled up.
  repeat(stop, wakeup, 250ms, [&] { return store.maintenance_step(); });
}

// A virtual machine can take 3 ms over one huge page.
void fault_in(const std::stop_token& stop, PagePool& pool) {
  start_as("prefault", SCHED_IDLE);
  repeat(stop, pool.growth(), 1h, [&] { return pool.fault_in_ahead(); });
}

void train(const std::stop_token& stop, Store& store, Trainer& trainer) {
  start_as("training", SCHED_IDLE);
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
  start_as("training-busy");
  repeat(stop, trainer.has_work_for_standby, 1h, [&] {
    for (int waits = 0; waits < 10; ++waits) {
      if (!trainer.is_due()) return false;
      std::this_thread::sleep_for(10ms);
    }
    return store.training_step();
  });
}

void write_to_disk(const std::stop_token& stop, Store& store) {
  start_as("disk-writer");
  // Waiting for the disk frees the core often enough. On a busy machine, yielding too would cost a
  // time slice for each write.
  repeat(stop, store.flash()->log().has_work, 1h, [&] {
    while (!stop.stop_requested() && store.disk_write_step()) {
    }
    return false;
  });
}

void read_from_disk(const std::stop_token& stop, FlashReader& reader) {
  // Such a thread does not interrupt a worker when its read completes.
  start_as("disk-reader", SCHED_BATCH);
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
