#include "store/flash/flash.hpp"

#include "store/flash/disk_scan.hpp"

namespace cuckood::store {

Flash::Flash(Engine& engine, Disk& disk, const FlashConfig& config)
    : engine_{engine},
      tier_{disk,
            config,
            engine.shared().pool,
            engine.shared().tenants,
            engine.clock(),
            hash_of("flash", engine.config().seed)} {
  engine.shared().pool.add_outside_bytes(PagePool::Outside::kBuffers,
                                         static_cast<std::ptrdiff_t>(paid_bytes_));
  engine.shared().tier = this;
  engine.add(*this);
  engine.add(Job{"disk-writer", tier_.log().has_work, [this] { return write_step(); }});
  for (std::size_t count = 0; count < config.reader_threads; ++count) {
    const auto buffer = std::make_shared<DiskBuffer>(FlashTier::kReadBufferBytes);
    engine.add(Job{"disk-reader", reader_.has_work,
                   [this, buffer] { return reader_.step(*buffer); }, SCHED_BATCH});
  }
}

std::unique_ptr<KeyScan> Flash::scan(const Waker& wake) {
  return std::make_unique<DiskScan>(reader_, wake);
}

DiskSizes Flash::sizes() const {
  return {tier_.least_item_bytes, tier_.write_buffer_bytes(), tier_.most_index_bytes(),
          tier_.most_index_bytes() / sizeof(FlashEntry)};
}

bool Flash::step(Now now) {
  if (!tier_.sweep_step(now)) return false;
  engine_.shared().tenants.resize_policies();  // The index takes memory from items.
  return true;
}

bool Flash::write_step() {
  const bool holds_up_maintenance = is_behind() || !has_room_for_rules();
  const Now now = engine_.clock().read();
  const bool worked = moving_.step(now) || writer_.step(now);
  if (holds_up_maintenance) engine_.shared().wakeup.signal();
  return worked;
}

void Flash::catch_up(Now now) {
  writer_.step(now);
  tier_.note_progress();
}

void Flash::set_loading(bool is_loading) {
  // The cushion too is won while the index may use its reserve.
  while (!is_loading && (engine_.reclaimer().restore_cushion(engine_.now()) || write_step())) {
  }
  tier_.use_index_reserve(is_loading);
}

// A disk that is frozen or has been given up would never purge them.
bool Flash::has_room_for_rules() const {
  return tier_.has_failed() || tier_.is_frozen() || !tier_.deleted_prefixes.are_too_many();
}

void Flash::begin_deleting(const KeySet& keys) {
  if (!tier_.has_failed()) tier_.deleted_prefixes.begin(keys);
}

void Flash::finish_deleting(const KeySet& keys) {
  tier_.deleted_prefixes.finish(keys, tier_.log().head());
  tier_.log().has_work.signal();  // A purge may be due.
}

void Flash::add_to(Stats& stats) {
  auto [counts, items_only_on_disk] = tier_.stats();
  counts["extstore_io_queue"] = reader_.queue_length();
  stats.items_only_on_disk = items_only_on_disk;
  for (std::size_t row = 0; row < kFlashStats.size(); ++row)
    stats.optional.emplace_back(kFlashStats[row], counts.numbers[row]);
}

}  // namespace cuckood::store
