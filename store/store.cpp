#include "store/store.hpp"

#include <algorithm>

#include "store/background_compression.hpp"
#include "store/flash_reader.hpp"

namespace cuckood::store {

Store::Store(const Config& config, const Clock& clock) : shared_{config}, clock_{clock} {
  if (!config.evicts) shared_.pool.keep_reserve();
  Random seeds{config.seed};
  for (std::size_t number = 0; number < config.shards; ++number) {
    shards_.push_back(
        std::make_unique<Shard>(shared_, static_cast<std::uint16_t>(number), seeds.next()));
  }
  if (config.compresses)
    compression_ = std::make_unique<BackgroundCompression>(*this, shared_, shards_);
}

Store::~Store() = default;

void Store::use_disk(Disk& disk, const FlashConfig& config) {
  const std::uint64_t seed = hash_of("flash", shared_.config.seed);
  shared_.flash = std::make_unique<FlashTier>(disk, config, shared_.pool, clock_, seed);
  shared_.pool.set_outside_bytes(PagePool::Outside::kFlash, shared_.flash->buffer_bytes());
  flash_reader_ = std::make_unique<FlashReader>(*this, *shared_.flash);
  shared_.disk_writer = std::make_unique<DiskWriter>(*shared_.flash);
}

Now Store::now() {
  const Now now = clock_.read();
  if (flush_time().has_passed(now)) {
    const std::scoped_lock lock{flush_mutex_};
    if (flush_time().has_passed(now)) flush_shards();
  }
  return now;
}

void Store::flush() {
  const std::scoped_lock lock{flush_mutex_};
  flush_shards();
}

void Store::flush_at(Expiry when) {
  const std::scoped_lock lock{flush_mutex_};
  flush_time_ = when;
}

std::uint64_t Store::highest_cas() const {
  std::uint64_t count = 0;
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    count = std::max(count, shard->cas_count);
  }
  return (count + 1) * shards_.size() - 1;
}

void Store::skip_cas_past(std::uint64_t cas) {
  for (const auto& shard : shards_) {
    const std::scoped_lock lock{shard->mutex};
    shard->cas_count = std::max(shard->cas_count, cas / shards_.size());
  }
}

void Store::flush_shards() {
  const auto flush_each = [this] {
    for (const auto& shard : shards_) {
      const std::scoped_lock lock{shard->mutex};
      shard->flush();
      shard->settle();
    }
  };
  const auto flush_ram = [&] {
    compression_ ? compression_->forget_during(flush_each) : flush_each();
  };
  shared_.flash ? shared_.flash->flush_with(flush_ram) : flush_ram();
  shared_.policy.start_afresh(shared_.pool.limit_bytes());
  flush_time_ = Expiry::never();
}

std::ptrdiff_t Store::pages_past_limit() const {
  return -shared_.pool.spare_pages() - static_cast<std::ptrdiff_t>(shared_.pool.reserve_pages());
}

void Store::set_loading(Loading loading) {
  is_loading_ = loading != Loading::kNothing;
  const bool borrows = is_loading_ && !shared_.config.evicts;
  shared_.pool.lend(borrows ? shared_.pool.reserve_pages() + PagePool::kOverdraftPages : 0);
  if (shared_.flash) {
    // The cushion too is won while the index may use its reserve.
    while (!is_loading_ && (reclaimer_.restore_cushion(now()) || disk_step())) {
    }
    shared_.flash->use_index_reserve(is_loading_);
  }
  shared_.policy.favour_proven_items(loading == Loading::kProvenItems);
}

// A compressed item is rewritten plain, in borrowed room. Writers that outrun the background thread
// compress too, or they would use up the loan.
void Store::make_room_without_evicting(Now now) {
  constexpr std::size_t kMostSteps = 256;
  const PagePool& pool = shared_.pool;
  reclaimer_.make_up_for(1, now);
  // A step would drop the dictionaries of items that are yet to be loaded.
  if (!compression_ || is_loading_) return;
  const auto half_of_loan = static_cast<std::ptrdiff_t>(pool.reserve_pages() / 2);
  for (std::size_t steps = 0; steps < kMostSteps && pool.spare_pages() < -half_of_loan; ++steps) {
    if (!compression_->step(now, true)) return;
  }
}

std::optional<PageId> Store::take_transfer_page(bool may_refuse) {
  if (shared_.config.evicts || !may_refuse) {
    reclaimer_.make_up_for(1, clock_.read());
  } else {
    make_room_without_evicting(clock_.read());
    // The value may turn out to be such a rewrite.
    const bool is_full = compression_ ? pages_past_limit() >= 0 : shared_.pool.spare_pages() <= 0;
    if (is_full) return std::nullopt;
  }
  shared_.pool.count_transfer(1);
  return shared_.pool.take();
}

bool Store::can_work_within(std::size_t bytes) const {
  // Buffers keep their size. Those of the disk may take half, as the process has a little to spare.
  constexpr std::size_t kSlackBytes = 1 << 20;
  const std::size_t buffers = shared_.pool.outside_bytes(PagePool::Outside::kFlash) +
                              shared_.pool.outside_bytes(PagePool::Outside::kCompression) * 2 +
                              (shared_.flash ? shared_.flash->least_index_bytes() * 2 : 0);
  return bytes <= shared_.pool.largest_limit_bytes() &&
         (bytes >= shared_.config.memory_bytes || buffers <= bytes / 2 + kSlackBytes);
}

bool Store::set_memory_limit(std::size_t bytes) {
  const auto [less, more] = std::minmax({bytes, limit_bytes()});
  if (!shared_.pool.set_limit(bytes)) return false;
  // What the policy has learnt still holds after a small change.
  if (more - less > more / 8) {
    shared_.policy.start_afresh(bytes);
  } else if (!compression_) {
    shared_.policy.resize(static_cast<double>(limit_pages() * kPageBytes));
  }
  shared_.wakeup.signal();
  return true;
}

bool Store::maintenance_step() {
  const Now time = now();
  // The urgent kinds each get a turn, so that a stream of one cannot starve another.
  bool worked = reclaimer_.restore_cushion(time);
  worked = shared_.policy.catch_up(time) || worked;
  worked = resizer_.background_step(time) || worked;
  worked = prefix_deleter_.step() || worked;
  worked = reclaimer_.sweep_expired(time) || worked;
  worked = reclaimer_.return_unneeded_memory(time) || worked;
  worked = (compression_ && compression_->step(time)) || worked;
  if (shared_.flash && shared_.flash->sweep_step(time)) {
    // The index takes memory from items. Compression allows for that itself.
    if (!compression_) shared_.policy.resize(static_cast<double>(limit_pages() * kPageBytes));
    worked = true;
  }
  return worked || reclaimer_.release_flushed() || reclaimer_.compact_sparse_page(time);
}

bool Store::training_step() {
  if (!compression_ || !compression_->trainer().train()) return false;
  shared_.wakeup.signal();
  return true;
}

bool Store::disk_write_step() {
  const bool was_backed_up = shared_.flash->is_backed_up();
  const bool worked = shared_.disk_writer->step(clock_.read());
  if (was_backed_up) shared_.wakeup.signal();  // Eviction may go on.
  return worked;
}

bool Store::disk_step() {
  if (!shared_.flash) return false;
  const bool wrote = disk_write_step();
  return (flash_reader_->queue_length() != 0 &&
          flash_reader_->step(DiskBuffer{FlashTier::kReadBufferBytes})) ||
         wrote;
}

void Store::restore_dictionary(DictionaryId id, std::unique_ptr<Dictionary> dictionary) {
  shared_.dictionaries.set(id, std::move(dictionary));
  compression_->pay_for_memory();
}

}  // namespace cuckood::store
