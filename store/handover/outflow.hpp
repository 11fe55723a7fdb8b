#pragma once

#include "store/handover/item_writer.hpp"
#include "store/handover/movable_tier.hpp"
#include "store/handover/progress.hpp"
#include "store/scan/prefix_deleter.hpp"

namespace cuckood::store::handover {

// The old server's side: it empties a store into frames, and gives the memory back as it goes.
//
// An item is erased as it is written, so a key is in one place: here, in the stream, or with the
// successor. Those that are pulled go first. The rest go oldest first, so that the successor's
// queues come out in the same order, and then those on a disk that is not shared.
//
// For one thread. Maintenance may go on, but from start() on no command may run.
class Outflow {
 public:
  // `wake` is called when step() or is_ready() is worth calling again. `tier` may be null.
  Outflow(Engine& engine, PrefixDeleter& deleter, MovableTier* tier, Switch terms,
          Progress& progress, Waker wake);

  [[nodiscard]] bool is_ready() { return !shares_disk_ || tier_->finish_writing(); }
  void start(std::string& out);
  // Throws Malformed.
  void take(Frame frame);
  // Writes up to a few hundred kilobytes. Returns false if it must wait.
  bool step(std::string& out);
  [[nodiscard]] bool has_ended() const { return stage_ == Stage::kEnded; }

  // Makes the store fit for commands again. Items that have been written are not in it any more.
  void take_back(bool are_items_void);

 private:
  enum class Stage : std::uint8_t { kIndex, kRam, kDisk, kLastWord, kEnded };
  enum class Found : std::uint8_t { kDone, kLater, kOnDisk };

  struct Pull {
    std::uint64_t number;
    std::vector<std::string> keys;  // Those that are not done.
    std::unique_ptr<Fetch> fetch;
    unsigned fruitless_fetches = 0;
  };

  // These return whether the pull is over, and whether there was anything to do.
  bool answer(Pull& pull, std::string& out, Now now);
  bool send_bulk(std::string& out, Now now);
  [[nodiscard]] Found send_key(const Wanted& wanted, Fetch* fetch, std::string& out, Now now);
  bool send_oldest_page(std::string& out, Now now);
  [[nodiscard]] Remainder measure_remainder(Now now);
  bool return_memory();

  Engine& engine_;
  PrefixDeleter& deleter_;
  MovableTier* const tier_;
  const bool shares_disk_;
  Progress& progress_;
  const Waker wake_;
  std::optional<Signal::Listener> tier_listener_;

  Stage stage_ = shares_disk_ ? Stage::kIndex : Stage::kRam;
  std::optional<ItemWriter> items_;  // From the start on.
  std::list<Pull> pulls_;
  std::uint64_t sent_bytes_ = 0;
  std::uint64_t allowed_bytes_ = 0;
  Expiry flush_time_ = Expiry::never();
  bool was_preallocating_ = false;
  Tick started_at_ = 0;
  Tick measured_at_ = 0;
  std::uint64_t bytes_at_start_ = 0;
};

}  // namespace cuckood::store::handover
