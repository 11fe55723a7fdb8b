#include "store/engine/engine.hpp"

#include <algorithm>

namespace cuckood::store {

Engine::Engine(const Config& config, const Clock& clock) : shared_{config}, clock_{clock} {
  if (!config.evicts) shared_.pool.keep_reserve();
  Random seeds{config.seed};
  for (std::size_t number = 0; number < config.shards; ++number) {
    shards_.push_back(
        std::make_unique<Shard>(shared_, static_cast<std::uint16_t>(number), seeds.next()));
  }
  // Nothing signals that an item has expired or that dead bytes have piled up.
  add(Job{"maintenance", shared_.wakeup, [this] { return maintenance_step(); }, SCHED_OTHER,
          std::chrono::milliseconds{kMillisecondsPerTick}, true});
  // A virtual machine can take 3 ms over one huge page.
  add(Job{"prefault", shared_.pool.growth(), [this] { return shared_.pool.fault_in_ahead(); },
          SCHED_IDLE});
}

Now Engine::now() {
  const Now now = clock_.read();
  if (flush_time().has_passed(now)) {
    const std::scoped_lock lock{flush_mutex_};
    if (flush_time().has_passed(now)) flush_shards();
  }
  return now;
}

TenantSet Engine::set_tenants(const std::vector<TenantSpec>& tenants) {
  const auto before = tenant_map();
  const auto after = std::make_shared<const TenantMap>(tenants, *before);
  TenantSet changed;
  TenantSet renamed;
  for (TenantId id = 0; id < kMaxTenants; ++id) {
    changed[id] = before->keys_of(TenantSet{}.set(id)) != after->keys_of(TenantSet{}.set(id));
    renamed[id] = before->name_of(id) != after->name_of(id);
  }
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    shard->make_room_for_tenants(after->tenants().size());
    for (std::size_t id = 0; id < shard->evictions.size(); ++id) {
      if (renamed[id]) shard->counts["evictions"] += std::exchange(shard->evictions[id], {}).count;
    }
  }
  shared_.tenants.enact(after, changed.any());
  forget(changed);
  return renamed;
}

void Engine::forget(const TenantSet& tenants) {
  shared_.tenants.start_afresh(tenants);
  for (Feature* feature : features_) feature->forget(tenants);
}

void Engine::flush() {
  const std::scoped_lock lock{flush_mutex_};
  flush_shards();
}

void Engine::flush_at(Expiry when) {
  const std::scoped_lock lock{flush_mutex_};
  for (Feature* feature : features_) feature->plan_flush();
  flush_time_ = when;
}

std::uint64_t Engine::highest_cas() const {
  std::uint64_t count = 0;
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    count = std::max(count, shard->cas_count);
  }
  return (count + 1) * shards_.size() - 1;
}

bool Engine::is_making_room() {
  if (shared_.tier != nullptr && shared_.tier->is_behind()) return true;
  const auto few = static_cast<std::ptrdiff_t>(limit_pages() / 50 + 64);
  if (shared_.recoder == nullptr || shared_.pool.spare_pages() > few) return false;
  const Now time = now();
  for (int steps = 0; steps < 32; ++steps) {
    if (!shared_.recoder->make_room(time)) return false;
  }
  return true;
}

bool Engine::is_full_for_good(std::size_t pages_to_come) const {
  const auto nearly_none = static_cast<std::ptrdiff_t>(limit_pages() / 50 + 16);
  return shared_.tier == nullptr &&
         shared_.pool.spare_pages() + static_cast<std::ptrdiff_t>(pages_to_come) <= nearly_none;
}

void Engine::skip_cas_past(std::uint64_t cas) {
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    shard->cas_count = std::max(shard->cas_count, cas / shards_.size());
  }
}

void Engine::flush_shards() {
  for (Feature* feature : features_) feature->begin_flush();
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    shard->flush();
    shard->settle();
  }
  for (Feature* feature : features_) feature->end_flush();
  shared_.tenants.start_afresh();
  flush_time_ = Expiry::never();
}

std::ptrdiff_t Engine::pages_past_limit() const {
  return -shared_.pool.spare_pages() - static_cast<std::ptrdiff_t>(shared_.pool.reserve_pages());
}

void Engine::set_loading(Loading loading) {
  const bool is_loading = loading != Loading::kNothing;
  const bool borrows = is_loading && !shared_.config.evicts;
  shared_.pool.lend(borrows ? shared_.pool.reserve_pages() + PagePool::kOverdraftPages : 0);
  for (Feature* feature : features_) feature->set_loading(is_loading);
  shared_.tenants.favour_proven_items(loading == Loading::kProvenItems);
}

void Engine::expect_items(std::size_t items, std::size_t bytes) {
  // A table may be half empty.
  constexpr std::size_t kMostIndexBytesPerItem = 2 * sizeof(Bucket) / Bucket::kSlots;
  const std::size_t room = limit_pages() * kPageBytes;
  const bool fits = bytes < room && items < (room - bytes) / kMostIndexBytesPerItem;
  for (std::size_t number = 0; number < shards_.size(); ++number) {
    const double expected = static_cast<double>(items) * share_of_shard(number, shards_.size());
    const std::scoped_lock lock{shards_[number]->mutex};
    shards_[number]->index.expect(fits ? static_cast<std::size_t>(expected) : 0);
    shards_[number]->settle();
  }
}

// A recoded item is rewritten plain, in borrowed room. Writers that outrun the background thread
// recode too, or they would use up the loan.
void Engine::make_room_without_evicting(Now now) {
  constexpr std::size_t kMostSteps = 256;
  const PagePool& pool = shared_.pool;
  reclaimer_.make_up_for(1, now);
  if (shared_.recoder == nullptr) return;
  const auto half_of_loan = static_cast<std::ptrdiff_t>(pool.reserve_pages() / 2);
  for (std::size_t steps = 0; steps < kMostSteps && pool.spare_pages() < -half_of_loan; ++steps) {
    if (!shared_.recoder->make_room(now)) return;
  }
}

std::optional<PageId> Engine::take_transfer_page(bool may_refuse) {
  if (shared_.config.evicts || !may_refuse) {
    if (reclaimer_.is_needed()) reclaimer_.make_up_for(1, clock_.read());
  } else {
    make_room_without_evicting(clock_.read());
    // The value may turn out to be such a rewrite.
    const bool is_full =
        shared_.recoder != nullptr ? pages_past_limit() >= 0 : shared_.pool.spare_pages() <= 0;
    if (is_full) return std::nullopt;
  }
  shared_.pool.count_transfer(1);
  return shared_.pool.take();
}

bool Engine::can_work_within(std::size_t bytes) const {
  // Features may take half, as the process has a little to spare.
  constexpr std::size_t kSlackBytes = 1 << 20;
  std::size_t needed = 0;
  for (const Feature* feature : features_) needed += feature->least_bytes();
  return bytes <= shared_.pool.largest_limit_bytes() &&
         (bytes >= shared_.config.memory_bytes || needed <= bytes / 2 + kSlackBytes);
}

bool Engine::set_memory_limit(std::size_t bytes) {
  const auto [less, more] = std::minmax({bytes, limit_bytes()});
  if (!shared_.pool.set_limit(bytes)) return false;
  // What the policy has learnt still holds after a small change.
  more - less > more / 8 ? shared_.tenants.start_afresh() : shared_.tenants.resize_policies();
  shared_.wakeup.signal();
  return true;
}

bool Engine::maintenance_step() {
  const Now time = now();
  shared_.pool.give_overdue_advice();
  // The urgent kinds each get a turn, so that a stream of one cannot starve another.
  bool worked = reclaimer_.restore_cushion(time);
  worked = shared_.tenants.step(time) || worked;
  worked = resizer_.background_step(time) || worked;
  worked = reclaimer_.sweep_expired(time) || worked;
  worked = reclaimer_.return_unneeded_memory(time) || worked;
  for (Feature* feature : features_) worked = feature->step(time) || worked;
  return worked || reclaimer_.release_flushed() || reclaimer_.compact_sparse_page(time);
}

}  // namespace cuckood::store
