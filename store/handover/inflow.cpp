#include "store/handover/inflow.hpp"

namespace cuckood::store::handover {
namespace {

class AwaitedFill final : public KeyScan {
 public:
  AwaitedFill(const Inflow& inflow, Signal& filled, const Waker& wake)
      : inflow_{inflow}, listener_{filled, wake} {}

  Wait wait(std::size_t /*most_items*/, Now /*now*/) override {
    return inflow_.is_filling() ? kUntilWoken : std::nullopt;
  }
  State list(std::size_t /*most_items*/, Now /*now*/, const List& /*list_item*/) override {
    return State::kDone;
  }

 private:
  const Inflow& inflow_;
  const Signal::Listener listener_;
};

KeySet take_keys(Frame& frame) {
  const std::optional<KeySet> keys = KeySet::decode(frame.take_rest());
  if (!keys) throw Malformed{};
  return *keys;
}

}  // namespace

Inflow::Pull::~Pull() {
  const std::scoped_lock lock{inflow_.pulls_mutex_};
  inflow_.pulls_.erase(number_);
  inflow_.longest_wait_ =
      std::max(inflow_.longest_wait_, std::chrono::steady_clock::now() - began_);
}

std::chrono::nanoseconds Inflow::take_longest_wait() {
  const std::scoped_lock lock{pulls_mutex_};
  return std::exchange(longest_wait_, {});
}

bool Inflow::Pull::is_done() const {
  const std::scoped_lock lock{inflow_.pulls_mutex_};
  return !inflow_.pulls_.contains(number_);
}

std::unique_ptr<Inflow::Pull> Inflow::pull(std::span<const std::string> keys, const Waker& wake,
                                           Now now) {
  std::string absent;
  std::size_t count = 0;
  for (const std::string& key : keys) {
    engine_.access(engine_.key(key), now, [&](const Entry& entry) {
      if (entry.found()) return;
      absent.append(1, static_cast<char>(key.size())).append(key);
      ++count;
    });
  }
  if (count == 0) return nullptr;
  const std::scoped_lock lock{pulls_mutex_};
  if (!is_filling_) return nullptr;
  if (unsent_pulls_.empty()) carrier_.wake();
  FrameWriter{unsent_pulls_, Kind::kPull}.put(++last_pull_).put_bytes(absent);
  pulls_.emplace(last_pull_, &wake);
  progress_->keys_pulled += count;
  return std::make_unique<Pull>(*this, last_pull_);
}

// Whatever is still to come is older than the deletion.
void Inflow::note_deletion(const KeySet& keys) {
  const std::scoped_lock lock{storing_mutex_};
  if (!is_filling_) return;
  carrier_.void_items();
  deleted_.begin(keys);
  if (deleted_.are_too_many()) end_fill();
}

void Inflow::plan_flush() {
  const std::scoped_lock lock{storing_mutex_};
  if (is_filling_) carrier_.void_items();
}

std::unique_ptr<KeyScan> Inflow::await_fill(const Waker& wake) {
  return std::make_unique<AwaitedFill>(*this, filled_, wake);
}

void Inflow::go_on_alone() {
  const std::scoped_lock lock{storing_mutex_};
  end_fill();
}

void Inflow::end_fill() {
  if (!is_filling_) return;
  carrier_.void_items();
  items_.reset();
  deleted_.forget_finished(UINT64_MAX);
  if (shares_disk_) tier->end_of_entries();
  engine_.shared().tenants.favour_proven_items(false);
  engine_.shared().pool.lend(0);
  engine_.expect_items(0, 0);

  const std::scoped_lock lock{pulls_mutex_};
  is_filling_ = false;
  for (const auto& [number, wake] : std::exchange(pulls_, {})) (*wake)();
  unsent_pulls_ = std::string{};
  filled_.notify();
  std::exchange(carrier_, {}).wake();
}

void Inflow::ask(Switch terms, Progress& progress, Carrier carrier, std::string& out) {
  shares_disk_ = terms.shares_disk != 0;
  progress_ = &progress;
  carrier_ = std::move(carrier);
  asked_at_ = engine_.clock().read().tick;
  FrameWriter{out, Kind::kSwitch}.put(terms);
}

void Inflow::take(Frame frame) {
  taken_bytes_ += kFrameHeadBytes + frame.size();
  if (!has_started_) return take_before_start(frame);
  const Now now = engine_.now();  // It may flush, which takes the lock.
  // The last evictions too are made while proven items are favoured.
  const bool is_end = frame.kind<Kind>() == Kind::kEnd;
  for (int steps = 0; is_end && steps < 1024 && engine_.reclaimer().restore_cushion(now);) ++steps;
  const std::scoped_lock lock{storing_mutex_};
  if (is_end) {
    has_seen_end_ = true;
    progress_->set({});
    end_fill();
  } else if (is_filling_) {
    take_while_filling(frame, now);
  }
}

void Inflow::take_before_start(Frame frame) {
  const auto kind = frame.kind<Kind>();
  if (kind == Kind::kStart) return start(frame.take<Start>());
  if (kind == Kind::kDeletedPrefix) return deleted_.begin(take_keys(frame));
  if (kind != Kind::kDiskRule || !shares_disk_) throw Malformed{};
  const auto position = frame.take<std::uint64_t>();
  tier->add_rule(take_keys(frame), position);
}

void Inflow::start(const Start& start) {
  // The frame was written since we asked. The wall clocks say exactly when, unless they disagree.
  const Tick tick = engine_.clock().read().tick;
  const std::int64_t ms_ago =
      engine_.clock().unix_ms_at(tick) - snapshot::checked_time(start.unix_ms);
  const auto written_at =
      static_cast<Tick>(std::clamp<std::int64_t>(tick - nearest_ticks(ms_ago), asked_at_, tick));

  engine_.skip_cas_past(start.highest_cas);
  engine_.flush_at(snapshot::expiry_of(start.flush, written_at));
  if (shares_disk_) tier->resume(start.disk, written_at);
  SharedState& shared = engine_.shared();
  const bool is_smaller = start.bytes_in_ram > engine_.limit_bytes() / 16 * 17;
  shared.tenants.favour_proven_items(is_smaller);
  // Tables may come out larger than they were.
  if (!shared.config.evicts)
    shared.pool.lend(shared.pool.reserve_pages() + PagePool::kOverdraftPages);
  // The old server's tables may share our memory until the end, and items on disk need no slot.
  if (tier == nullptr) engine_.expect_items(start.remainder.items, start.bytes_in_ram);
  progress_->set(start.remainder);
  items_ = std::make_unique<ItemReader>(engine_, deleted_, *progress_, written_at, is_smaller);
  is_filling_ = has_started_ = true;
}

void Inflow::take_while_filling(Frame frame, Now now) {
  const auto kind = frame.kind<Kind>();
  if (kind == Kind::kPulled) {
    const std::scoped_lock lock{pulls_mutex_};
    if (const auto pull = pulls_.extract(frame.take<std::uint64_t>())) (*pull.mapped())();
  } else if (kind == Kind::kProgress) {
    progress_->set(frame.take<Remainder>());
  } else if (shares_disk_ && (kind == Kind::kDiskEntries || kind == Kind::kDiskEntry)) {
    for (; frame.size() != 0; ++progress_->items_moved)
      tier->add_entry(frame.take<snapshot::DiskEntry>(), kind == Kind::kDiskEntries, now);
  } else {
    items_->take(frame, now);
    if (!items_->is_full()) return;
    progress_->items_dropped += progress_->items_left;
    end_fill();
  }
}

bool Inflow::step(std::size_t window_bytes, std::string& out) {
  if (!has_started_) return false;
  if (!is_filling_) {
    if (!has_seen_end_ && !std::exchange(has_said_enough_, true)) write_frame(out, Kind::kEnough);
    return false;
  }
  std::unique_lock lock{pulls_mutex_};
  out += unsent_pulls_;
  unsent_pulls_.clear();
  lock.unlock();
  if (window_bytes == 0) return true;
  if (taken_bytes_ + window_bytes / 8 * 7 < allowed_bytes_) return false;
  if (engine_.is_making_room()) return true;
  FrameWriter{out, Kind::kAllowed}.put(allowed_bytes_ = taken_bytes_ + window_bytes);
  return false;
}

}  // namespace cuckood::store::handover
