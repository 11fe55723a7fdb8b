#pragma once

#include <span>
#include <vector>

#include "store/eviction/appraiser.hpp"
#include "store/eviction/placer.hpp"

namespace cuckood::store {

// A cache of keys and sizes alone, which evicts as the store would. Given a sample of the keys, it
// stands for a cache that many times larger (Waldspurger et al., ATC 2017).
class Simulator {
 public:
  struct Settings {
    Eviction mode = Eviction::kAdaptive;
    bool evicts = true;  // Otherwise it refuses new items that do not fit.
    double cache_bytes = 0;
    // The events are those of a Sampler for a cache of this size. At 0 they are all that there are.
    double sampled_bytes = 0;
    std::size_t buckets = 2048;  // A power of two, of about the number of keys that fit.
  };

  explicit Simulator(const Settings& settings);

  void resize(double cache_bytes, double sampled_bytes);
  // Returns the size of the event's item, or 0 if it was not here. The events come from another
  // cache, so this one refills itself if that one hit, and ignores the refill of a key that it has.
  std::size_t play(Event event);
  void prefetch(std::span<const Event> events) const;
  void remove_expired(Now now);
  [[nodiscard]] bool has_been_full() const { return has_been_full_; }
  [[nodiscard]] double sampled_bytes() const { return settings_.sampled_bytes; }

 private:
  using Id = std::uint32_t;
  static constexpr Id kNone = UINT32_MAX;

  struct Node {
    Hash hash = 0;
    float share = 0;  // 0 while it is not in use.
    std::uint32_t bytes = 0;
    Expiry expiry = Expiry::never();
    std::uint32_t queued_at = 0;  // It may wrap: a simulator can afford to misjudge one age.
    Id previous = kNone;
    Id next = kNone;
    Id next_in_bucket = kNone;
    Queue queue;
    std::uint8_t reads = 0;
    bool rewritten = false;

    [[nodiscard]] Placement place() const { return {queue.stage(), reads, rewritten}; }
  };
  struct List {
    Id first = kNone;
    Id last = kNone;
    double share = 0;
  };
  struct Ghost {
    std::uint32_t fingerprint = 0;
    std::uint32_t number = 0;
  };

  [[nodiscard]] Id& link_to(Hash hash);
  [[nodiscard]] std::size_t items() const { return nodes_.size() - unused_.size(); }
  [[nodiscard]] Stamp age_of(const Node& node) const {
    return static_cast<std::uint32_t>(now_ - node.queued_at);
  }
  [[nodiscard]] float share_of(std::size_t bytes) const;
  [[nodiscard]] QueueShapes shapes() const;
  void appraise(Event event, Id id);
  [[nodiscard]] Id add(const Event& event);
  void rewrite(Id id, const Event& event);
  void erase(Id id);
  void enqueue(Id id, Placement place);
  void dequeue(Id id);
  void make_room();
  [[nodiscard]] Plan next_plan();
  [[nodiscard]] bool recall(Hash hash);

  Settings settings_;
  const Placer placer_{settings_.mode};
  std::optional<Appraiser> appraiser_;
  std::vector<Node> nodes_;
  std::vector<Id> unused_;
  std::vector<Id> buckets_;
  PerQueue<List> lists_;
  double used_ = 0;
  Stamp now_ = 0;
  Plan plan_;
  double share_left_to_plan_ = 0;
  bool has_seen_expiry_ = false;
  bool has_been_full_ = false;
  std::vector<Ghost> ghosts_;  // By hash. A newer ghost takes an older one's place.
  std::uint32_t ghosts_made_ = 0;
};

}  // namespace cuckood::store
