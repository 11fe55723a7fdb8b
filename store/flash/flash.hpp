#pragma once

#include "store/engine/fetch.hpp"
#include "store/flash/moving_tier.hpp"
#include "store/flash/saved_index.hpp"
#include "store/scan/prefix_deleter.hpp"

namespace cuckood::store {

// Keeps an engine's evicted items on a disk: the tier, its writer and its readers, joined to the
// engine's hooks. Thread-safe.
class Flash final : public PrefixRules, private Feature, private LowerTier {
 public:
  Flash(Engine& engine, Disk& disk, const FlashConfig& config);

  [[nodiscard]] std::unique_ptr<Fetch> fetch(std::span<const Wanted> keys, const Waker& wake,
                                             Now now) {
    return moving_.fetch(keys, wake, now);
  }
  [[nodiscard]] std::unique_ptr<KeyScan> scan(const Waker& wake);
  [[nodiscard]] snapshot::SavedTier& saved_index() { return saved_index_; }
  [[nodiscard]] handover::MovableTier& movable() { return moving_; }
  [[nodiscard]] DiskSizes sizes() const;
  void set_least_item_bytes(std::size_t bytes) { tier_.least_item_bytes = bytes; }

 private:
  bool step(Now now) override;
  void begin_flush() override { tier_.begin_flush(); }
  void end_flush() override { tier_.end_flush(); }
  void set_loading(bool is_loading) override;
  [[nodiscard]] std::size_t least_bytes() const override {
    return paid_bytes_ + 2 * tier_.least_index_bytes();
  }
  void add_to(Stats& stats) override;
  void reset_counts() override { tier_.reset_counts(); }

  Put put(const ItemLog& log, ItemRef item, IfTierIsBehind choice, Now now) override {
    return tier_.put(log, item, choice, now);
  }
  void forget(std::string_view key) override { tier_.forget(key); }
  bool may_hold(std::string_view key, Now now) override { return !!tier_.locate(key, now); }
  void note_fetched(std::string_view key) override { tier_.note_fetched(key); }
  [[nodiscard]] bool is_behind() const override { return tier_.is_backed_up(); }
  void catch_up(Now now) override;
  bool shed_memory(Now now) override { return tier_.shrink_step(now, true); }

  [[nodiscard]] bool has_room_for_rules() const override;
  void begin_deleting(const KeySet& keys) override;
  void finish_deleting(const KeySet& keys) override;

  bool write_step();

  Engine& engine_;
  FlashTier tier_;
  const std::size_t paid_bytes_ = tier_.buffer_bytes();
  DiskWriter writer_{tier_};
  FlashReader reader_{engine_, tier_};
  SavedIndex saved_index_{tier_};
  MovingTier moving_{reader_, writer_};
};

}  // namespace cuckood::store
