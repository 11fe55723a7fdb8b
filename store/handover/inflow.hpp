#pragma once

#include <map>

#include "store/handover/item_reader.hpp"
#include "store/handover/movable_tier.hpp"
#include "store/scan/key_scan.hpp"

namespace cuckood::store::handover {

// The successor's side: it fills a store from an Outflow's frames while commands run.
//
// Until the fill is over, a command on a key that is not in RAM must first pull it. The answer
// comes in the same stream as the items, so after it no older copy can arrive.
class Inflow final : private Feature {
 public:
  // What it needs of whoever carries its frames. Any thread may call these.
  struct Carrier {
    Waker wake;  // step() has something to write.
    // Tells the old server never to serve its items again. It is called before anything is done
    // that the old server would not know of, and may be called again.
    std::function<void()> void_items;
  };

  // Keys that somebody waits for.
  class Pull {
   public:
    Pull(Inflow& inflow, std::uint64_t number) : inflow_{inflow}, number_{number} {}
    ~Pull();
    Pull(const Pull&) = delete;
    Pull& operator=(const Pull&) = delete;

    [[nodiscard]] bool is_done() const;

   private:
    Inflow& inflow_;
    const std::uint64_t number_;
    const std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  };

  explicit Inflow(Engine& engine) : engine_{engine} { engine.add(*this); }

  // These are thread-safe.
  [[nodiscard]] bool is_filling() const { return is_filling_.load(std::memory_order_acquire); }
  // For at most kMaxFrameBodyBytes / 2 of keys. Null if they are all here. `wake` must outlive it.
  [[nodiscard]] std::unique_ptr<Pull> pull(std::span<const std::string> keys, const Waker& wake,
                                           Now now);
  void note_deletion(const KeySet& keys);
  // It lists nothing, and waits for the end of the fill.
  [[nodiscard]] std::unique_ptr<KeyScan> await_fill(const Waker& wake);
  // Ends the fill, and does without the items that have not come.
  void go_on_alone();

  // The rest are for one thread. No other may use the store from the first until has_started().
  void ask(Switch terms, Progress& progress, Carrier carrier, std::string& out);
  // Throws std::runtime_error if it is bad.
  void take(Frame frame);
  // The old server may send that much more than has been taken. Returns true if the items are held
  // back instead, as with 0, and it should be called again in a moment.
  bool step(std::size_t window_bytes, std::string& out);
  [[nodiscard]] std::uint64_t taken_bytes() const { return taken_bytes_; }
  // The longest that a command has waited for its keys since the last call, or 0.
  [[nodiscard]] std::chrono::nanoseconds take_longest_wait();
  [[nodiscard]] bool has_started() const { return has_started_; }
  [[nodiscard]] bool has_seen_end() const { return has_seen_end_; }

  MovableTier* tier = nullptr;

 private:
  bool step(Now /*now*/) override { return false; }
  void begin_flush() override { go_on_alone(); }
  void plan_flush() override;
  void add_to(Stats& /*stats*/) override {}

  void take_before_start(Frame frame);
  void start(const Start& start);
  void take_while_filling(Frame frame, Now now);
  void end_fill();

  Engine& engine_;
  Progress* progress_ = nullptr;
  bool shares_disk_ = false;
  Tick asked_at_ = 0;
  bool has_started_ = false;
  bool has_seen_end_ = false;
  bool has_said_enough_ = false;
  std::uint64_t taken_bytes_ = 0;
  std::uint64_t allowed_bytes_ = 0;

  // Held while a frame's items are stored, so that none comes in behind a flush or a deletion.
  std::mutex storing_mutex_;
  Carrier carrier_;
  std::atomic<bool> is_filling_{false};
  DeletedPrefixes deleted_{engine_.shared().pool};
  std::unique_ptr<ItemReader> items_;
  Signal filled_;

  mutable std::mutex pulls_mutex_;  // It lies inside the other, and guards the rest.
  std::map<std::uint64_t, const Waker*> pulls_;
  std::uint64_t last_pull_ = 0;
  std::string unsent_pulls_;
  std::chrono::nanoseconds longest_wait_{};
};

}  // namespace cuckood::store::handover
