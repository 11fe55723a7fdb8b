#pragma once

#include "store/eviction/plan.hpp"
#include "store/eviction/usage.hpp"

namespace cuckood::store {

// The adaptive policy, which docs/eviction.md explains. It works out what the head of each queue is
// worth, in hits for each byte that is kept for a turnover, and evicts the least. Not thread-safe.
class Appraiser {
 public:
  Appraiser(double cache_bytes, double keys_that_fit) : usage{cache_bytes, keys_that_fit} {}

  Usage usage;

  [[nodiscard]] Plan plan(const QueueShapes& queues) const;
  // Of each queue's unread items.
  [[nodiscard]] PerQueue<Rank> ranks(const QueueShapes& queues) const;

 private:
  struct Head {
    Queue queue;
    double share = 0;  // Of the cache, for the whole queue. 0 if that is empty.
    Epoch age = 0;
    bool is_fresh = false;    // So that a value can be read back, however large it is.
    bool is_awaited = false;  // It goes after the other queues of its band.
    double hit_rate = 0;      // Seen or presumed.
    double worth = 0;
  };
  struct Survey {
    PerQueue<Head> heads;
    std::array<double, kBands> band_shares{};
    double main_share = 0;
  };

  // Whether the items that now join it may be of another kind than its history tells of.
  [[nodiscard]] bool is_in_doubt(Queue queue) const;
  [[nodiscard]] double hit_rate(Queue queue, Epoch age) const;
  // The least, of the band's queues that are not awaited and hold more than a little of it.
  [[nodiscard]] static double worth_of_others(const Survey& all, std::size_t band);
  [[nodiscard]] Survey survey(const QueueShapes& queues) const;
  // To its whole band, on its account.
  [[nodiscard]] double share_owed(const Head& head) const;
  // Whether it is large, and full of items that keep coming and are not read.
  [[nodiscard]] bool is_flood(const Head& head) const;
  [[nodiscard]] const Head& victim(const Survey& all) const;
};

}  // namespace cuckood::store
