#pragma once

#include "store/store.hpp"

// The inner side of a store, and its background work started and finished by hand.

namespace cuckood::store {

struct Internals {
  static Shard& shard(Engine& engine, std::size_t number) { return *engine.shards()[number]; }
  static SharedState& shared(Engine& engine) { return engine.shared(); }
  static PagePool& pool(Engine& engine) { return engine.shared().pool; }
  static Scan scan(Engine& engine) { return Scan{engine.shards()}; }
};

inline void begin_rebuild(Shard& shard, Rebuild kind) {
  const std::scoped_lock lock{shard.mutex};
  shard.index.begin_rebuild(kind);
  shard.settle();
}

// Returns false if there is no such job, or it had nothing to do.
inline bool step_job(Engine& engine, std::string_view name) {
  const auto job = std::ranges::find(engine.jobs(), name, &Job::name);
  return job != engine.jobs().end() && job->step();
}

inline bool disk_step(Engine& engine) {
  const bool has_written = step_job(engine, "disk-writer");
  return step_job(engine, "disk-reader") || has_written;
}

inline void finish_maintenance(Engine& engine) {
  while (engine.maintenance_step() || step_job(engine, "training-busy") || disk_step(engine)) {
  }
}

}  // namespace cuckood::store
