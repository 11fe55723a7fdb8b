#pragma once

#include <sched.h>

#include <functional>

#include "store/base/clock.hpp"
#include "store/base/tenant_id.hpp"
#include "store/base/wakeup.hpp"
#include "store/engine/stats.hpp"

namespace cuckood::store {

// Something that is built on the engine, and takes part in its life.
class Feature {
 public:
  // Part of maintenance: some microseconds of work. Returns false if there was none.
  virtual bool step(Now now) = 0;
  // Nothing that was stored before the second call may outlast it.
  virtual void begin_flush() {}
  virtual void end_flush() {}
  // It must keep nothing that it has learnt from those tenants' items.
  virtual void forget(const TenantSet& /*tenants*/) {}
  // A flush has been set for later.
  virtual void plan_flush() {}
  // Whether items are being loaded in bulk, with no other thread at work.
  virtual void set_loading(bool /*is_loading*/) {}
  // What it needs however low the limit is.
  [[nodiscard]] virtual std::size_t least_bytes() const { return 0; }
  virtual void add_to(Stats& stats) = 0;
  virtual void reset_counts() {}

 protected:
  ~Feature() = default;
};

// Background work that needs a thread of its own. Tests call `step` by hand.
struct Job {
  const char* name;
  Wakeup& has_work;
  std::function<bool()> step;  // Returns false if there was nothing to do.
  // At SCHED_BATCH it never interrupts a worker, and at SCHED_IDLE a worker always interrupts it.
  // Work that holds locks cannot run that low.
  int scheduling = SCHED_OTHER;
  std::chrono::milliseconds longest_sleep = std::chrono::hours{1};
  bool yields = false;  // Whether a worker that shares its core gets a turn after each step.
  std::chrono::milliseconds delay{};  // Between a signal and the next step.
};

}  // namespace cuckood::store
