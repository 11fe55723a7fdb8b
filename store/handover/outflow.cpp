#include "store/handover/outflow.hpp"

#include "store/snapshot/records.hpp"

namespace cuckood::store::handover {
namespace {

// A pull that comes during a step waits for this much bulk to be made.
constexpr std::size_t kBulkBytesPerStep = 64 * 1024;
constexpr std::size_t kPulledBytesPerStep = 256 * 1024;

}  // namespace

Outflow::Outflow(Engine& engine, PrefixDeleter& deleter, MovableTier* tier, Switch terms,
                 Progress& progress, Waker wake)
    : engine_{engine},
      deleter_{deleter},
      tier_{tier},
      shares_disk_{terms.shares_disk != 0},
      progress_{progress},
      wake_{std::move(wake)} {
  if (shares_disk_ && tier == nullptr) throw Malformed{};
  progress = {};
  if (Recoder* recoder = engine.shared().recoder) recoder->set_paused(true);
  if (tier == nullptr) return;
  tier_listener_.emplace(tier->progress, wake_);
  tier->freeze();
}

void Outflow::start(std::string& out) {
  const std::size_t size_before = out.size();
  const Now now = engine_.now();
  started_at_ = measured_at_ = now.tick;
  items_.emplace(engine_.shared().dictionaries, engine_.shared().tenants.ranks(), now);
  // The successor may put it off.
  flush_time_ = engine_.flush_time();
  engine_.flush_at(Expiry::never());

  // Before the rules, so that a deletion that ends meanwhile is among one or the other.
  const std::vector<KeySet> deleting = deleter_.in_progress();
  const OpenDisk disk = shares_disk_ ? tier_->describe(now) : OpenDisk{};
  if (shares_disk_) {
    auto rules = tier_->rules();
    for (const KeySet& keys : deleting) rules.emplace_back(keys, UINT64_MAX);
    for (const auto& [keys, position] : rules)
      FrameWriter{out, Kind::kDiskRule}
          .put(std::min(position, +disk.head))
          .put_bytes(keys.encoded());
  }
  for (const KeySet& keys : deleting)
    FrameWriter{out, Kind::kDeletedPrefix}.put_bytes(keys.encoded());
  FrameWriter{out, Kind::kStart}.put(
      Start{engine_.clock().unix_ms_at(now.tick), engine_.highest_cas(),
            snapshot::deadline_of(flush_time_, now), engine_.stats(now)["used_bytes"],
            measure_remainder(now), disk});
  sent_bytes_ = out.size() - size_before;
}

Remainder Outflow::measure_remainder(Now now) {
  const Stats stats = engine_.stats(now);
  const std::uint64_t on_disk = shares_disk_
                                    ? stats.items_only_on_disk * sizeof(snapshot::DiskEntry)
                                    : stats.optional_count("extstore_bytes_used");
  Remainder left{stats["curr_items"] + stats.items_only_on_disk, stats["bytes"] + on_disk};
  bytes_at_start_ = std::max(bytes_at_start_, +left.bytes);
  if (const std::uint64_t moved = bytes_at_start_ - left.bytes; moved != 0) {
    const std::uint64_t ticks = (now.tick - started_at_) * left.bytes / moved;
    left.seconds = static_cast<std::uint32_t>(
        std::min<std::uint64_t>((ticks + kTicksPerSecond - 1) / kTicksPerSecond, UINT32_MAX));
  }
  progress_.set(left);
  return left;
}

void Outflow::take(Frame frame) {
  if (!items_) throw Malformed{};
  switch (frame.kind<Kind>()) {
    case Kind::kPull: {
      Pull pull{frame.take<std::uint64_t>()};
      while (frame.size() != 0) {
        const auto size = frame.take<std::uint8_t>();
        if (size == 0 || size > kMaxKeyBytes) throw Malformed{};
        pull.keys.emplace_back(frame.take_bytes(size));
      }
      progress_.keys_pulled += pull.keys.size();
      if (stage_ < Stage::kLastWord) pulls_.push_back(std::move(pull));
      return;
    }
    case Kind::kAllowed:
      allowed_bytes_ = frame.take<std::uint64_t>();
      return;
    case Kind::kEnough:
      stage_ = std::max(stage_, Stage::kLastWord);
      return;
    default:
      throw Malformed{};
  }
}

bool Outflow::step(std::string& out) {
  if (stage_ == Stage::kEnded) return return_memory();
  if (stage_ == Stage::kLastWord) {
    pulls_.clear();
    items_->drop_large_values();
    engine_.flush();
    progress_.set({});
    write_frame(out, Kind::kEnd);
    stage_ = Stage::kEnded;
    return true;
  }
  const Now now = engine_.now();
  const std::size_t size_before = out.size();
  const auto written = [&] { return out.size() - size_before; };
  for (auto pull = pulls_.begin(); pull != pulls_.end() && written() < kPulledBytesPerStep;)
    pull = answer(*pull, out, now) ? pulls_.erase(pull) : std::next(pull);

  bool has_worked = false;
  // A page may hold only items that have expired, so steps are counted too.
  for (std::size_t steps = 0; steps < 64 && written() < kBulkBytesPerStep; ++steps) {
    const bool may_be_awaited = !pulls_.empty() && items_->has_large_values();
    if ((sent_bytes_ + written() >= allowed_bytes_ && !may_be_awaited) || !send_bulk(out, now))
      break;
    has_worked = true;
  }
  items_->flush();
  if (std::exchange(measured_at_, now.tick) != now.tick)
    FrameWriter{out, Kind::kProgress}.put(measure_remainder(now));
  sent_bytes_ += written();
  return return_memory() || has_worked || written() != 0;
}

bool Outflow::answer(Pull& pull, std::string& out, Now now) {
  // In a RAM that is far too small, an item may be evicted each time before it has been sent.
  constexpr unsigned kMostFruitlessFetches = 100;
  if (pull.fetch && pull.fetch->wait(now)) return false;
  const std::size_t size_before = out.size();
  std::vector<std::string> left;
  std::vector<Wanted> on_disk;
  left.reserve(pull.keys.size());  // So that the keys in it stay where they are.
  for (std::string& text : pull.keys) {
    const Wanted wanted{engine_.key(left.emplace_back(std::move(text))), SIZE_MAX, true, false};
    const Found found = out.size() - size_before < kPulledBytesPerStep
                            ? send_key(wanted, pull.fetch.get(), out, now)
                            : Found::kLater;
    if (found == Found::kOnDisk) on_disk.push_back(wanted);
    if (found != Found::kDone) continue;
    left.pop_back();
    pull.fruitless_fetches = 0;
  }
  pull.keys = std::move(left);
  pull.fetch = on_disk.empty() ? nullptr : tier_->fetch(on_disk, wake_, now);
  if (pull.fetch && ++pull.fruitless_fetches > kMostFruitlessFetches) pull.fetch->give_up();
  if (pull.fetch && !pull.fetch->wait(now)) wake_();
  if (!pull.keys.empty()) return false;
  items_->flush();
  FrameWriter{out, Kind::kPulled}.put(pull.number);
  return true;
}

Outflow::Found Outflow::send_key(const Wanted& wanted, Fetch* fetch, std::string& out, Now now) {
  Found found = Found::kDone;
  engine_.access(wanted.key, now, [&](Entry& entry) {
    if (entry.found() && !items_->has_room_for(entry.item())) {
      found = Found::kLater;
    } else if (entry.found()) {
      items_->add(entry.item(), false, out);
      entry.erase();
      ++progress_.items_moved;
    } else if (!shares_disk_) {
      if (entry.may_be_elsewhere() && (fetch == nullptr || !fetch->settle(entry, wanted, now)))
        found = Found::kOnDisk;
    } else if (const auto disk_entry = tier_->take_entry(wanted.key.text, now)) {
      items_->flush();
      FrameWriter{out, Kind::kDiskEntry}.put(*disk_entry);
      ++progress_.items_moved;
    }
  });
  return items_->is_writing(wanted.key.text) ? Found::kLater : found;
}

bool Outflow::send_bulk(std::string& out, Now now) {
  if (items_->has_large_values()) return items_->continue_large_values(out), true;
  if (stage_ == Stage::kIndex) {
    const auto entries = tier_->take_entries(now);
    if (!entries) return stage_ = Stage::kRam, true;
    items_->flush();
    FrameWriter frame{out, Kind::kDiskEntries};
    for (const snapshot::DiskEntry& entry : *entries) frame.put(entry);
    progress_.items_moved += entries->size();
    return true;
  }
  if (stage_ == Stage::kLastWord) return false;
  if (send_oldest_page(out, now)) return true;
  if (tier_ != nullptr && !shares_disk_) {
    stage_ = Stage::kDisk;
    if (!tier_->bring_some_into_ram()) return false;
  }
  // The summaries may be behind, and an item may have come from the disk a moment ago.
  for (const auto& shard : engine_.shards()) {
    const std::scoped_lock lock{shard->mutex};
    shard->settle();
    if (shard->log.pages() != 0) return true;
  }
  stage_ = Stage::kLastWord;
  return true;
}

bool Outflow::send_oldest_page(std::string& out, Now now) {
  const SharedState& shared = engine_.shared();
  // So the tenants end together, and a smaller successor keeps the newest items of each.
  const auto tenants = shared.tenants.all();
  const auto largest = std::ranges::max_element(
      tenants, {}, [](const auto& tenant) { return tenant->held_bytes.load(); });
  const QueueTotals all = estimate_totals((*largest)->queues, shared.pool);
  if (all.queues.size() == 0) return false;
  const Queue queue = std::ranges::max(kQueues, {}, [&](Queue each) {
    return std::pair{all.queues.shapes[each].size != 0, all.queues.shapes[each].age};
  });
  const ReclaimLock lock{*engine_.shards()[all.oldest_shard[queue]]};
  take_oldest(lock.shard, queue.of(static_cast<TenantId>(largest - tenants.begin())), now,
              [&](ItemRef item) {
                items_->add({lock.shard.log, item}, stage_ == Stage::kDisk, out);
                ++progress_.items_moved;
              });
  return true;
}

bool Outflow::return_memory() {
  // A few stay, for items that pass through and for tables that shrink.
  constexpr std::size_t kKeptPages = 32;
  constexpr std::size_t kMostPagesPerStep = 16;
  PagePool& pool = engine_.shared().pool;
  if (pool.preallocates()) {
    was_preallocating_ = true;
    pool.stop_preallocating();
  }
  std::size_t returned = 0;
  while (returned < kMostPagesPerStep && pool.resident_pages() > pool.used_pages() + kKeptPages &&
         pool.return_free_page_to_system()) {
    ++returned;
  }
  return returned != 0;
}

void Outflow::take_back(bool are_items_void) {
  // More than the successor can have given out, in hours of its fastest writes.
  constexpr std::uint64_t kSuccessorsCasValues = std::uint64_t{1} << 46;
  pulls_.clear();
  progress_.set({});
  if (items_) {
    items_->drop_large_values();
    engine_.skip_cas_past(engine_.highest_cas() + kSuccessorsCasValues);
    are_items_void ? engine_.flush() : engine_.flush_at(flush_time_);
  }
  if (was_preallocating_) engine_.preallocate();
  if (tier_ != nullptr) tier_->thaw(shares_disk_ && items_);
  if (Recoder* recoder = engine_.shared().recoder) recoder->set_paused(false);
}

}  // namespace cuckood::store::handover
