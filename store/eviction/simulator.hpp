#pragma once

#include <span>
#include <utility>
#include <vector>

#include "store/eviction/event.hpp"
#include "store/eviction/rule.hpp"

namespace cuckood::store {

// A cache of keys and sizes alone, which follows a rule as the store would. Given a sample of the
// keys, it stands for a cache that many times larger (Waldspurger et al., ATC 2017).
class Simulator {
 public:
  explicit Simulator(const Rule& rule, bool evicts = true) : rule_{rule}, evicts_{evicts} {}

  // Returns the size of the event's item, or 0 if it was not here. The events come from another
  // cache, so this one refills itself if that one hit, and ignores the refill of a key that it has.
  // `share` is the part of the cache that the item takes, and must not let more than 65,000 fit.
  std::size_t play(const Event& event, double share);
  void prefetch(std::span<const Event> events) const;
  void remove_expired(Now now);
  [[nodiscard]] bool has_been_full() const { return has_been_full_; }

  // The blind writes whose wait has ended unread since the last call, as a part of the cache.
  [[nodiscard]] double take_wasted_waits() { return std::exchange(wasted_waits_, 0); }

 private:
  using Id = std::uint16_t;
  static constexpr Id kNone = UINT16_MAX;
  static constexpr std::size_t kBuckets = 4096;

  struct Node {
    Hash hash = 0;
    float share = 0;  // 0 while it is not in use.
    std::uint32_t bytes = 0;
    Expiry expiry = Expiry::never();
    std::uint32_t queued_at = 0;  // It may wrap: a shadow can afford to misjudge one age.
    Id previous = kNone;
    Id next = kNone;
    Id next_in_bucket = kNone;
    Queue queue = Queue::kTrial;
    std::uint8_t reads : 2 = 0;
    bool rewritten : 1 = false;
    bool fetched : 1 = false;
  };
  struct List {
    Id first = kNone;
    Id last = kNone;
    double share = 0;
  };
  struct Ghost {
    std::uint16_t fingerprint = 0;
    std::uint16_t number = 0;
  };

  [[nodiscard]] Id& link_to(Hash hash);
  [[nodiscard]] Stamp age_of(const Node& node) const {
    return static_cast<std::uint32_t>(now_ - node.queued_at);
  }
  void read(Node& node);
  void add(const Event& event, bool follows_miss, float share);
  void rewrite(Id id, const Event& event, float share);
  void erase(Id id);
  void enqueue(Id id, Placement place);
  void dequeue(Id id);
  void make_room();
  void remember(Hash hash);
  [[nodiscard]] bool recall(Hash hash);

  Rule rule_;
  bool evicts_;  // Otherwise it refuses new items that do not fit.
  History history_;
  std::vector<Node> nodes_;
  std::vector<Id> unused_;
  std::vector<Id> buckets_ = std::vector<Id>(kBuckets, kNone);
  PerQueue<List> lists_;
  Stamp now_ = 0;
  double wasted_waits_ = 0;
  bool has_seen_expiry_ = false;
  bool has_been_full_ = false;
  std::vector<Ghost> ghosts_;  // By hash. A newer ghost takes an older one's place.
  std::uint16_t ghosts_made_ = 0;
};

}  // namespace cuckood::store
