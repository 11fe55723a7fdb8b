#include "store/upkeep_thread.hpp"

#include <pthread.h>

namespace cuckood::store {
namespace {

// Nothing signals that an item has expired or that dead bytes have piled up.
constexpr std::chrono::milliseconds kLongestSleep{250};

void run(const std::stop_token& stop, Store& store) {
  pthread_setname_np(pthread_self(), "upkeep");
  const std::stop_callback wake_to_stop{stop, [&] { store.wakeup().signal(); }};
  while (!stop.stop_requested()) {
    if (store.upkeep_step()) {
      // A worker that shares this core should wait for one step, not for a whole time slice.
      std::this_thread::yield();
    } else {
      store.wakeup().wait_for(kLongestSleep);
    }
  }
}

}  // namespace

UpkeepThread::UpkeepThread(Store& store) : thread_{run, std::ref(store)} {}

}  // namespace cuckood::store
