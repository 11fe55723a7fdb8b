#include "tests/simulation/node.hpp"

#include "tests/store/internals.hpp"

namespace cuckood::simulation {
namespace {

using server::kMebibyte;
using Weather = SimulatedDisk::Weather;

constexpr std::size_t kLargestItemBytes = 256 * 1024;

std::uint64_t losses_in(const store::Stats& stats) {
  return stats["evictions"] + stats.optional_count("extstore_objects_evicted") +
         stats.optional_count("miss_from_extstore") + stats.optional_count("get_aborted_extstore");
}

}  // namespace

Node::Node(World& world, std::function<void()> let_others_run)
    : model{world}, world_{world}, let_others_run_{std::move(let_others_run)} {
  options_.threads = 1;
  options_.login_seconds = 0;
  options_.max_item_bytes = kLargestItemBytes;
  model.largest_value_bytes = kLargestItemBytes - 400;  // With room for any key and header.
  if (world.one_in(4)) options_.account = {"user", "secret"};
  if (!world.one_in(3))
    disk_.emplace(world, world.pick({2, 8, 32}) * kMebibyte, [this] { while_disk_works(); });
  options_.evicts = disk_ || !world.one_in(3);
  choose_options();
  start();
}

void Node::choose_options() {
  options_.compresses = world_.one_in(3);
  const std::size_t megabytes =
      world_.pick({2, 2, 3, disk_ ? 4 : 16}) + (options_.compresses ? 3 : 0);
  options_.fixed_memory_bytes = options_.memory_bytes = megabytes * kMebibyte;
  options_.shards = 1 + world_.below(4);
  options_.max_kicks = world_.pick({1, 64});
  options_.eviction = static_cast<store::Eviction>(world_.below(3));
}

void Node::start() {
  process_ = std::make_unique<Process>(world_, options_, world_.random.next());
  process_->highest_limit_pages = store().limit_pages();
  world_.note(fmt::format("a server starts with -m {} --shards {}{}{}, and {} MB of disk",
                          options_.memory_bytes / kMebibyte, options_.shards,
                          options_.evicts ? "" : " -M", options_.compresses ? " --compress" : "",
                          disk_ ? disk_->size() / kMebibyte : 0));
  if (disk_) {
    disk_->open();
    store().use_disk(*disk_, {.largest_item_bytes = kLargestItemBytes,
                              .reader_threads = 2,
                              .fingerprint_bits = fingerprint_bits_});
  }
  process_->service.memory.stay_within([this]() -> server::CgroupMemory {
    if (neighbours_bytes_ == 0) return {};
    const std::size_t limit = options_.memory_bytes + 8 * kMebibyte;
    const std::size_t used = store().bytes_in_use() + neighbours_bytes_;
    return {.limit = limit, .free_bytes = static_cast<std::int64_t>(limit - used)};
  });
}

// One that is only stuck is given up in the end, though none of its reads has failed.
void Node::note_whether_disk_is_given_up(const store::Stats& stats) {
  if (stats.optional_count("extstore_failed") != 0) disk_->has_had_faults = true;
}

void Node::count_losses() {
  const store::Stats stats = store().stats(store().now());
  losses_ += losses_in(stats);
  note_whether_disk_is_given_up(stats);
  late_reads_ += stats.optional_count("get_aborted_extstore");
  world_.seen["evictions"] += stats["evictions"];
  world_.seen["table resizes"] += stats["cuckoo_resizes"];
  world_.seen["items held compressed"] += stats["compress_items"];
  world_.seen["late reads"] += stats.optional_count("get_aborted_extstore");
  world_.seen["items rescued on disk"] += stats.optional_count("extstore_compact_rescues");
  world_.seen["reads of only a head"] += stats.optional_count("extstore_heads_read");
}

void Node::restart(bool is_killed) {
  ++world_.seen[is_killed ? "kills" : "warm restarts"];
  process_->connections.clear();
  std::string snapshot;
  if (!is_killed) {
    const auto items = world_.pick({store::snapshot::Items::kKept, store::snapshot::Items::kFreed});
    store().save([&](std::string_view more) { snapshot += more; }, items);
  }
  count_losses();
  process_.reset();
  model.finish_all_deleting();
  world_.tick += static_cast<store::Tick>(world_.some(40));
  if (world_.one_in(2)) choose_options();
  start();
  if (!is_killed) return load(snapshot);
  model.clear();
  model.doubt_everything();
}

void Node::load(std::string_view snapshot) {
  // Its header is left, or a delayed flush would be forgotten along with all the items.
  const std::size_t first_block = store::snapshot::kMaxBlockBytes + 64;
  const bool is_cut = has_faults_ && snapshot.size() > first_block && world_.one_in(4);
  if (is_cut)
    snapshot = snapshot.substr(0, first_block + world_.below(snapshot.size() - first_block));
  const store::snapshot::Loaded loaded = store().load([&](std::span<char> into) {
    const std::size_t size = snapshot.copy(into.data(), into.size());
    snapshot.remove_prefix(size);
    return size;
  });
  require(loaded.fault.has_value() == is_cut, "a snapshot {}",
          loaded.fault.value_or("seems whole"));
  require(!loaded.lost_disk, "a disk does not fit its own snapshot");
  if (is_cut) model.doubt_everything();
  const store::Stats stats = store().stats(store().now());
  losses_ += loaded.read - loaded.expired - stats["curr_items"] - stats.items_only_on_disk;
}

std::shared_ptr<Link> Node::connect() {
  server::Service& service = process_->service;
  Served& served = process_->connections.emplace_back(std::make_shared<Link>());
  served.link->send_buffer_bytes = world_.pick({4096, 128 * 1024, 1 << 20});
  served.connection.emplace(
      service, process_->buffers,
      service.clients.add(server::Descriptor{}, {server::Encryption::kNone}, store().now().tick),
      std::make_unique<SimulatedSocket>(world_, served.link),
      [&served] { served.is_woken = true; });
  return served.link;
}

bool Node::is_ready(const Served& served) const {
  const server::Connection::Wants wants = served.connection->wants();
  return served.is_woken || wants.another_turn || (wants.readable && served.link->is_readable()) ||
         (wants.writable && served.link->is_writable()) ||
         served.connection->wake_at() <= process_->clock.read().tick;
}

bool Node::serve() {
  auto& all = process_->connections;
  std::vector<std::list<Served>::iterator> ready;
  for (auto each = all.begin(); each != all.end(); ++each) {
    if (is_ready(*each)) ready.push_back(each);
  }
  if (ready.empty()) return false;
  const auto served = ready[world_.below(ready.size())];
  served->is_woken = false;
  const Running before = std::exchange(running_, Running::kOneThatMustNotWait);
  const auto& deletes = process_->buffers.workspace.counts["cmd_delete_prefix"];
  const std::uint64_t deletes_before = deletes;
  served->connection->take_turn();
  served->link->has_begun_deleting = deletes != deletes_before;
  running_ = before;
  world_.seen["waits"] += served->connection->state() == server::Connection::State::kParked ? 1 : 0;
  close_if_ended(served);
  return true;
}

void Node::close_if_ended(std::list<Served>::iterator served) {
  if (served->connection->state() != server::Connection::State::kClosed) return;
  const server::Totals totals = process_->service.counts.totals();
  if (!served->link->is_reset) ++process_->hang_ups, ++world_.seen["stalled clients dropped"];
  require(totals["error_kicks"] == 0 && process_->hang_ups <= totals["stalled_kicks"],
          "a connection was closed for no good reason");
  process_->connections.erase(served);
}

void Node::check_time_limits() {
  process_->service.memory.follow();
  auto& all = process_->connections;
  for (auto next = all.begin(); next != all.end();) {
    const auto served = next++;
    if (served->connection->wants().checks) served->connection->check(process_->clock.read());
    close_if_ended(served);
  }
}

// One thread cannot be in two calls to the disk, and the jobs of idle priority would only take
// time.
bool Node::run(const store::Job& job) {
  const bool uses_disk = std::string_view{job.name}.starts_with("disk");
  if (job.scheduling == SCHED_IDLE) return false;
  if (uses_disk && (is_disk_at_work_ || disk_->weather == Weather::kStuck)) return false;
  const Running before =
      std::exchange(running_, uses_disk ? Running::kDiskJob : Running::kOneThatMustNotWait);
  const bool has_worked = job.step();
  running_ = before;
  return has_worked;
}

bool Node::run_a_job() { return run(store().jobs()[world_.below(store().jobs().size())]); }

bool Node::run_every_job() {
  bool has_worked = false;
  for (const store::Job& job : store().jobs()) has_worked |= run(job);
  return has_worked;
}

void Node::while_disk_works() {
  has_waited_for_disk_ |= running_ == Running::kOneThatMustNotWait;
  if (running_ != Running::kDiskJob) return;
  // The others stand for other threads, so they must not share this one's patience.
  const unsigned patience = std::exchange(store::Reclaimer::MayWaitForTier::count, 0);
  is_disk_at_work_ = true;
  let_others_run_();
  is_disk_at_work_ = false;
  store::Reclaimer::MayWaitForTier::count = patience;
}

void Node::disturb() {
  const std::size_t dice = world_.below(100);
  if (dice < 40) {
    store::Shard& shard = store::Internals::shard(store(), world_.below(options_.shards));
    const bool grows = shard.index.pages() < 4 && world_.one_in(2);
    store::begin_rebuild(shard, grows ? store::Rebuild::kGrow : store::Rebuild::kReseed);
  } else if (dice < 70) {
    end_trouble();
  } else if (dice < 80) {
    ++world_.seen["squeezes"];
    world_.note("a container runs short");
    neighbours_bytes_ = 2 * kMebibyte + world_.below(options_.memory_bytes / 2);
  } else if (dice < 94) {
    using enum Weather;
    if (!disk_ || !has_faults_) return;
    disk_->weather = world_.pick({kStuck, kStuck, kFlaky, kFull, kBroken});
    world_.note(fmt::format("a disk has trouble of kind {}", static_cast<int>(disk_->weather)));
  } else {
    restart(dice == 99);
  }
}

void Node::end_trouble() {
  neighbours_bytes_ = 0;
  if (disk_) disk_->weather = Weather::kFine;
}

void Node::audit() {
  require(!has_waited_for_disk_, "a worker or the maintenance thread waited for the disk");
  const store::PagePool& pool = store::Internals::pool(store());
  std::size_t owned = pool.transfer_pages();
  bool has_flushed_pages = false;
  for (std::size_t number = 0; number < options_.shards; ++number) {
    const store::Shard& shard = store::Internals::shard(store(), number);
    owned += shard.log.pages() + shard.index.pages() + shard.policy.ghosts.pages();
    has_flushed_pages |= shard.log.flushed_pages() != 0;
    require(
        shard.log.live_bytes() + shard.log.dead_bytes() <= shard.log.pages() * store::kPageBytes,
        "a shard has more bytes than its pages hold");
  }
  require(has_flushed_pages ? owned < pool.used_pages() : owned == pool.used_pages(),
          "{} pages are in use, but {} have an owner", pool.used_pages(), owned);

  std::size_t& limit = process_->highest_limit_pages;
  limit = std::max(limit, pool.limit_with_pages_aside());
  require(pool.used_pages() + pool.pages_aside() <= limit + 3 * store::PagePool::kOverdraftPages,
          "{} pages are in use, with a limit of {}", pool.used_pages(), limit);
}

void Node::audit_at_rest() {
  model.finish_all_deleting();
  const store::Stats stats = store().stats(store().now());
  require(stats["transfer_bytes"] == 0, "a page is left in transfer");
  require(!options_.evicts || stats["used_bytes"] <= stats["limit_maxbytes"],
          "the limit does not hold");
  require(model.unfounded_refusals <= late_reads_ + stats.optional_count("get_aborted_extstore"),
          "an add was refused, though the key had no item");
  note_whether_disk_is_given_up(stats);
  // Keys with one fingerprint evict each other, and a faulty disk loses many items at a time.
  if (disk_ && (disk_->has_had_faults || fingerprint_bits_ != store::FlashConfig::kFingerprintBits))
    return;
  const std::uint64_t admitted = losses_ + losses_in(stats);
  world_.seen["audits with nothing lost"] += admitted == 0 ? 1 : 0;
  require(model.items_lost <= admitted, "{} items have gone, but the server counts {}",
          model.items_lost, admitted);
}

void Node::audit_empty() {
  count_losses();
  process_->connections.clear();
  store().flush();
  while (run_every_job()) {
  }
  const store::PagePool& pool = store::Internals::pool(store());
  require(pool.used_pages() + pool.pages_aside() == 0, "a flushed store still holds pages");
}

}  // namespace cuckood::simulation
