#include "store/engine/background_threads.hpp"

#include <pthread.h>

#include <climits>
#include <stop_token>

namespace cuckood::store {
namespace {

void run_job(const std::stop_token& stop, const Job& job) {
  pthread_setname_np(pthread_self(), job.name);
  const sched_param no_priority{};
  if (job.scheduling != SCHED_OTHER)
    pthread_setschedparam(pthread_self(), job.scheduling, &no_priority);
  const std::stop_callback wake_to_stop{stop, [&] { job.has_work.signal(INT_MAX); }};
  while (!stop.stop_requested()) {
    if (!job.step()) {
      job.has_work.wait_for(job.longest_sleep);
      if (!stop.stop_requested()) std::this_thread::sleep_for(job.delay);
    } else if (job.yields) {
      std::this_thread::yield();
    }
  }
  job.has_work.signal();  // It may have taken the signal from another that shares the Wakeup.
}

}  // namespace

BackgroundThreads::BackgroundThreads(std::span<const Job> jobs) : jobs_{jobs} {
  for (const Job& job : jobs) threads_.emplace_back(run_job, std::cref(job));
}

void BackgroundThreads::stop() {
  for (std::jthread& thread : threads_) thread.request_stop();
  for (std::size_t number = 0; number < jobs_.size(); ++number) {
    if (jobs_[number].scheduling != SCHED_IDLE) threads_[number] = {};
  }
}

}  // namespace cuckood::store
