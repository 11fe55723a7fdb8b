#include "tests/simulation/node.hpp"

#include <ranges>

#include "tests/store/internals.hpp"

namespace cuckood::simulation {
namespace {

using server::kMebibyte;
using Weather = SimulatedDisk::Weather;

std::uint64_t losses_in(Process& process, const store::Stats& stats) {
  return stats["evictions"] + stats.optional_count("extstore_objects_evicted") +
         stats.optional_count("miss_from_extstore") + stats.optional_count("get_aborted_extstore") +
         process.service.handover.progress.items_dropped;
}

// Keys with one fingerprint evict each other, and a faulty disk loses many items at a time. One
// that is only stuck is given up in the end, though none of its reads has failed.
bool cannot_count_losses(const Process& process, const store::Stats& stats,
                         const Machine& machine) {
  return process.disk &&
         (process.disk->has_had_faults || stats.optional_count("extstore_failed") != 0 ||
          machine.fingerprint_bits != store::FlashConfig::kFingerprintBits);
}

}  // namespace

Node::Node(World& world, std::function<void()> let_others_run)
    : model{world}, world_{world}, let_others_run_{std::move(let_others_run)} {
  options_.threads = 1;
  options_.login_seconds = 0;
  options_.max_item_bytes = kLargestItemBytes;
  model.largest_value_bytes = kLargestItemBytes - 400;  // With room for any key and header.
  if (world.one_in(2)) options_.tenants_file = tenancy_.tenants.path();
  if (world.one_in(has_tenants() ? 2 : 4)) options_.users_file = tenancy_.users.path();
  const std::shared_ptr disk = new_disk();
  choose_options(disk != nullptr);
  start(disk);
}

std::shared_ptr<SimulatedDisk> Node::new_disk() {
  if (world_.one_in(3)) return nullptr;
  return std::make_shared<SimulatedDisk>(world_, world_.pick({2, 8, 32}) * kMebibyte,
                                         [this] { while_disk_works(); });
}

void Node::choose_options(bool has_disk) {
  options_.evicts = has_disk || !world_.one_in(3);
  options_.compresses = world_.one_in(3);
  const std::size_t megabytes =
      world_.pick({2, 2, 3, has_disk ? 4 : 16}) + (options_.compresses ? 3 : 0);
  options_.fixed_memory_bytes = options_.memory_bytes = megabytes * kMebibyte;
  tenancy_.redraw();
  options_.shards = 1 + world_.below(4);
  options_.max_kicks = world_.pick({1, 64});
  options_.eviction = static_cast<store::Eviction>(world_.below(3));
}

void Node::start(std::shared_ptr<SimulatedDisk> disk) {
  if (disk) disk->open();
  process_ = std::make_unique<Process>(world_, machine_, options_, std::move(disk));
}

void Node::count_losses(Process& process) {
  const store::Stats stats = process.store().stats(process.store().now());
  losses_ += losses_in(process, stats);
  has_lost_count_ |= cannot_count_losses(process, stats, machine_);
  late_reads_ += stats.optional_count("get_aborted_extstore");
  world_.seen["evictions"] += stats["evictions"];
  world_.seen["table resizes"] += stats["cuckoo_resizes"];
  world_.seen["items held compressed"] += stats["compress_items"];
  world_.seen["late reads"] += stats.optional_count("get_aborted_extstore");
  world_.seen["items rescued on disk"] += stats.optional_count("extstore_compact_rescues");
  world_.seen["reads of only a head"] += stats.optional_count("extstore_heads_read");
  world_.seen["items handed over or taken"] += process.service.handover.progress.items_moved;
  world_.seen["keys pulled or asked for"] += process.service.handover.progress.keys_pulled;
}

void Node::restart(bool is_killed) {
  ++world_.seen[is_killed ? "kills" : "warm restarts"];
  process_->close_all();
  std::string snapshot;
  if (!is_killed) {
    const auto items = world_.pick({store::snapshot::Items::kKept, store::snapshot::Items::kFreed});
    store().save([&](std::string_view more) { snapshot += more; }, items);
  }
  count_losses(*process_);
  const std::shared_ptr disk = process_->disk;
  process_.reset();
  model.finish_all_deleting();
  world_.tick += static_cast<store::Tick>(world_.some(40));
  if (world_.one_in(2)) choose_options(disk != nullptr);
  start(disk);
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

void Node::begin_handover() {
  losses_ += std::exchange(process_->service.handover.progress, {}).items_dropped;
  std::shared_ptr disk = process_->disk;
  if (world_.one_in(2)) {
    if (world_.one_in(2)) disk = new_disk();
    choose_options(disk != nullptr);
  } else if (disk && world_.one_in(2)) {
    disk = new_disk();
  }
  auto successor =
      std::make_unique<Process>(world_, machine_, options_, disk, process_->clock.read().tick);
  handover_.emplace(world_, model, std::move(process_), std::move(successor),
                    [this](Process& ended) { count_losses(ended); });
}

void Node::see_handover_through() {
  if (!handover_) return;
  if (has_faults_ && !world_.is_calm && world_.one_in(trouble_one_in_)) handover_->make_trouble();
  if (!handover_->conclude()) return;
  process_ = handover_->take_survivor();
  handover_.reset();
  if (process_) {
    options_ = process_->service.options;
    return;
  }
  model.finish_all_deleting();
  model.clear();
  model.doubt_everything();
  start(options_.evicts ? new_disk() : nullptr);
}

std::shared_ptr<Link> Node::connect() {
  Process* const process = handover_ ? handover_->pick_address() : process_.get();
  if (process == nullptr) return nullptr;
  auto link = std::make_shared<Link>();
  link->send_buffer_bytes = world_.pick({4096, 128 * 1024, 1 << 20});
  server::Service& service = process->service;
  auto client = service.clients.add({}, {server::Encryption::kNone}, process->clock.read().tick,
                                    std::to_string(++connections_));
  process->adopt(server::Traveller::of(service.store, std::move(client)), link);
  return link;
}

Process* Node::pick_process() {
  const std::vector<Process*> all = processes();
  Process* const picked = all.empty() ? nullptr : all[world_.below(all.size())];
  return picked != nullptr && picked->is_running() ? picked : nullptr;
}

bool Node::serve() {
  std::vector<Process*> all = processes();
  if (world_.one_in(2)) std::ranges::reverse(all);
  return std::ranges::any_of(all,
                             [](Process* each) { return each->is_running() && each->serve(); });
}

void Node::check_time_limits() {
  for (Process* process : processes()) {
    if (process->is_running()) process->check_time_limits();
  }
}

bool Node::run_a_job() {
  if (handover_ && !world_.one_in(3)) {
    const auto before = std::exchange(machine_.running, Machine::Running::kOneThatMustNotWait);
    const bool has_worked = handover_->step_one();
    machine_.running = before;
    return has_worked;
  }
  Process* const process = pick_process();
  if (process == nullptr) return false;
  const std::span jobs = process->store().jobs();
  return process->run(jobs[world_.below(jobs.size())]);
}

bool Node::run_every_job() {
  bool has_worked = handover_ && handover_->step_all();
  for (Process* process : processes()) {
    for (const store::Job& job : process->store().jobs())
      has_worked |= process->is_running() && process->run(job);
  }
  return has_worked;
}

void Node::while_disk_works() {
  has_waited_for_disk_ |= machine_.running == Machine::Running::kOneThatMustNotWait;
  if (machine_.running != Machine::Running::kDiskJob) return;
  // The others stand for other threads, so they must not share this one's patience.
  const unsigned patience = std::exchange(store::Reclaimer::MayWaitForTier::count, 0);
  machine_.is_disk_at_work = true;
  let_others_run_();
  machine_.is_disk_at_work = false;
  store::Reclaimer::MayWaitForTier::count = patience;
}

void Node::disturb() {
  if (!handover_ && world_.below(100) < handovers_in_100_) return begin_handover();
  const std::size_t dice = world_.below(100);
  Process* const process = pick_process();
  if (process == nullptr || dice < 30) {
    end_trouble();
  } else if (dice < 40 && has_tenants()) {
    ++world_.seen["changes of tenants"];
    tenancy_.redraw();
    require(process->service.credentials.reload(), "good tenants were refused");
  } else if (dice < 70) {
    store::Shard& shard =
        store::Internals::shard(process->store(), world_.below(process->store().config().shards));
    const bool grows = shard.index.pages() < 4 && world_.one_in(2);
    store::begin_rebuild(shard, grows ? store::Rebuild::kGrow : store::Rebuild::kReseed);
  } else if (dice < 80) {
    ++world_.seen["squeezes"];
    world_.note("a container runs short");
    machine_.neighbours_bytes = 2 * kMebibyte + world_.below(options_.memory_bytes / 2);
  } else if (dice < 94) {
    using enum Weather;
    if (!process->disk || !has_faults_) return;
    const Weather weather = process->disk->weather =
        world_.pick({kStuck, kStuck, kFlaky, kFull, kBroken});
    process->disk->has_been_stuck |= weather == kStuck;
    world_.note(fmt::format("a disk has trouble of kind {}", static_cast<int>(weather)));
  } else if (!handover_) {
    restart(dice == 99);
  }
}

void Node::end_trouble() {
  machine_.neighbours_bytes = 0;
  if (handover_) handover_->end_trouble();
  for (Process* process : processes()) {
    if (process->disk) process->disk->weather = Weather::kFine;
  }
}

bool Node::awaits_time() const {
  return (handover_ && handover_->awaits_time()) ||
         std::ranges::any_of(processes(), [](Process* each) {
           const server::TransferBudget& budget = each->service.transfers;
           const auto ids = std::views::iota(
               std::size_t{0}, store::Internals::shared(each->store()).tenants.size());
           return budget.is_tight() || std::ranges::any_of(ids, [&](std::size_t id) {
                    return budget.is_tight(static_cast<store::TenantId>(id));
                  });
         });
}

void Node::audit() {
  require(!has_waited_for_disk_,
          "a worker, a handover or the maintenance thread waited for the disk");
  for (Process* process : processes()) process->audit();
  if (handover_) handover_->audit();
}

void Node::audit_at_rest() {
  model.finish_all_deleting();
  const store::Stats stats = store().stats(store().now());
  require(stats["transfer_bytes"] == 0, "a page is left in transfer");
  require(!options_.evicts || stats["used_bytes"] <= stats["limit_maxbytes"],
          "the limit does not hold");
  require(model.unfounded_refusals <= late_reads_ + stats.optional_count("get_aborted_extstore"),
          "an add was refused, though the key had no item");
  if (has_lost_count_ || cannot_count_losses(*process_, stats, machine_)) return;
  const std::uint64_t admitted = losses_ + losses_in(*process_, stats);
  world_.seen["audits with nothing lost"] += admitted == 0 ? 1 : 0;
  require(model.items_lost <= admitted, "{} items have gone, but the server counts {}",
          model.items_lost, admitted);
}

void Node::audit_empty() {
  count_losses(*process_);
  process_->close_all();
  store().flush();
  while (run_every_job()) {
  }
  const store::PagePool& pool = store::Internals::pool(store());
  require(pool.used_pages() + pool.pages_aside() == 0, "a flushed store still holds pages");
}

}  // namespace cuckood::simulation
