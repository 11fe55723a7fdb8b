#include "tests/simulation/process.hpp"

#include "tests/store/internals.hpp"

namespace cuckood::simulation {

using server::Connection;
using Running = Machine::Running;

Process::Process(World& world, Machine& machine, const server::Options& options,
                 std::shared_ptr<SimulatedDisk> its_disk, store::Tick first_tick)
    : disk{std::move(its_disk)},
      clock{world, first_tick},
      service{options, clock, world.random.next()},
      world_{world},
      machine_{machine} {
  using server::kMebibyte;
  world.note(fmt::format("a server starts with -m {} --shards {}{}{}, and {} MB of disk",
                         options.memory_bytes / kMebibyte, options.shards,
                         options.evicts ? "" : " -M", options.compresses ? " --compress" : "",
                         disk ? disk->size() / kMebibyte : 0));
  if (disk) {
    store().use_disk(*disk, {.largest_item_bytes = kLargestItemBytes,
                             .reader_threads = 2,
                             .fingerprint_bits = machine.fingerprint_bits});
  }
  service.memory.stay_within([this]() -> server::CgroupMemory {
    if (machine_.neighbours_bytes == 0) return {};
    const std::size_t limit = service.options.memory_bytes + 8 * kMebibyte;
    const std::size_t used = store().bytes_in_use() + machine_.neighbours_bytes;
    return {.limit = limit, .free_bytes = static_cast<std::int64_t>(limit - used)};
  });
}

void Process::adopt(server::Traveller traveller, std::shared_ptr<Link> link,
                    std::shared_ptr<Link> outer) {
  Served& served = connections_.emplace_back(std::move(link), std::move(outer));
  if (served.outer) served.hold_on_outer = served.outer->hold;
  traveller.transport = std::make_unique<SimulatedSocket>(world_, served.link);
  served.connection.emplace(service, buffers_, std::move(traveller),
                            [&served] { served.is_woken = true; });
}

void Process::wake_all() {
  for (Served& served : connections_) served.is_woken = true;
}

bool Process::is_ready(const Served& served) const {
  const Connection::Wants wants = served.connection->wants();
  return served.is_woken || wants.another_turn || (wants.readable && served.link->is_readable()) ||
         (wants.writable && served.link->is_writable()) ||
         served.connection->wake_at() <= clock.read().tick;
}

bool Process::serve() {
  std::vector<std::list<Served>::iterator> ready;
  for (auto each = connections_.begin(); each != connections_.end(); ++each) {
    if (is_ready(*each)) ready.push_back(each);
  }
  if (ready.empty()) return false;
  const auto served = ready[world_.below(ready.size())];
  served->is_woken = false;
  const Running before = std::exchange(machine_.running, Running::kOneThatMustNotWait);
  const auto& deletes = buffers_.workspace.counts["cmd_delete_prefix"];
  const auto& flushes = buffers_.workspace.counts["cmd_flush"];
  const std::uint64_t deletes_before = deletes;
  const std::uint64_t flushes_before = flushes;
  served->connection->take_turn();
  machine_.running = before;
  Link& own = *(served->outer ? served->outer : served->link);
  own.has_begun_deleting = deletes != deletes_before;
  own.has_begun_flushing = flushes != flushes_before;
  if (served->outer) {
    // They are judged now, and must reach the client just so.
    served->outer->untaken += served->link->unjudged;
    served->outer->unjudged += std::exchange(served->link->unjudged, {});
  }
  world_.seen["waits"] += served->connection->state() == Connection::State::kParked ? 1 : 0;
  remove_if_ended(served);
  return true;
}

void Process::remove_if_ended(std::list<Served>::iterator served) {
  const Connection::State state = served->connection->state();
  if (state == Connection::State::kLeaving) {
    see_off(served->connection->leave(), served->link);
  } else if (state == Connection::State::kClosed) {
    const server::Totals totals = service.counts.totals();
    if (!served->link->is_reset && !served->link->has_input_ended && !may_hang_up)
      ++hang_ups_, ++world_.seen["stalled clients dropped"];
    require(totals["error_kicks"] == 0 && hang_ups_ <= totals["stalled_kicks"],
            "a connection was closed for no good reason");
  } else {
    return;
  }
  connections_.erase(served);
}

void Process::check_time_limits() {
  service.memory.follow();
  for (auto next = connections_.begin(); next != connections_.end();) {
    const auto served = next++;
    if (served->connection->wants().checks) served->connection->check(clock.read());
    remove_if_ended(served);
  }
}

// One thread cannot be in two calls to the disk, and the jobs of idle priority would only take
// time.
bool Process::run(const store::Job& job) {
  const bool uses_disk = std::string_view{job.name}.starts_with("disk");
  if (job.scheduling == SCHED_IDLE) return false;
  if (uses_disk && (machine_.is_disk_at_work || disk->weather == SimulatedDisk::Weather::kStuck))
    return false;
  const Running before =
      std::exchange(machine_.running, uses_disk ? Running::kDiskJob : Running::kOneThatMustNotWait);
  const bool has_worked = job.step();
  machine_.running = before;
  return has_worked;
}

void Process::audit() {
  const store::PagePool& pool = store::Internals::pool(store());
  std::size_t owned = pool.transfer_pages();
  bool has_flushed_pages = false;
  for (std::size_t number = 0; number < store().config().shards; ++number) {
    const store::Shard& shard = store::Internals::shard(store(), number);
    owned += shard.log.pages() + shard.index.pages() + shard.policy.ghosts.pages();
    has_flushed_pages |= shard.log.flushed_pages() != 0;
    require(
        shard.log.live_bytes() + shard.log.dead_bytes() <= shard.log.pages() * store::kPageBytes,
        "a shard has more bytes than its pages hold");
  }
  require(has_flushed_pages ? owned < pool.used_pages() : owned == pool.used_pages(),
          "{} pages are in use, but {} have an owner", pool.used_pages(), owned);

  const std::size_t limit = highest_limit_pages_ =
      std::max(highest_limit_pages_, pool.limit_with_pages_aside());
  require(pool.used_pages() + pool.pages_aside() <= limit + 3 * store::PagePool::kOverdraftPages,
          "{} pages are in use, with a limit of {}", pool.used_pages(), limit);
}

}  // namespace cuckood::simulation
