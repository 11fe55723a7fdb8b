#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "store/memory/page.hpp"

namespace cuckood::store {

// What other threads may know of a shard without its lock. The shard rewrites it when it has
// changed by about a page, not on every request.
struct alignas(kCacheLineBytes) ShardSummary {
  struct QueueSummary {
    Relaxed<std::size_t> pages;
    Relaxed<Stamp> oldest;
  };
  std::array<QueueSummary, 2> queues;
  Relaxed<std::size_t> dead_bytes;
  Relaxed<double> small_share;
  Relaxed<bool> has_flushed_pages;
  Relaxed<bool> has_table_work;

  [[nodiscard]] QueueSummary& operator[](Queue queue) {
    return queues[static_cast<std::size_t>(queue)];
  }
};

// All the summaries, added up.
struct Survey {
  struct QueueSurvey {
    std::size_t pages = 0;
    std::size_t oldest_shard = 0;
    Stamp oldest_age = 0;
  };
  std::array<QueueSurvey, 2> queues;
  std::size_t dead_bytes = 0;
  double small_pages_wanted = 0;
  std::optional<std::size_t> flushed_shard;

  [[nodiscard]] double small_share() const {
    return small_pages_wanted /
           static_cast<double>(std::max<std::size_t>(queues[0].pages + queues[1].pages, 1));
  }
  [[nodiscard]] const QueueSurvey& operator[](Queue queue) const {
    return queues[static_cast<std::size_t>(queue)];
  }
};

using Ledger = std::vector<ShardSummary>;

[[nodiscard]] inline Stamp age_of(Stamp stamp, Stamp now) {
  // A summary may have been written after `now` was read.
  constexpr Stamp kFutureWindow = 1 << 20;
  return stamp - now < kFutureWindow ? 0 : now - stamp;
}

[[nodiscard]] inline Survey survey(const Ledger& ledger, Stamp now) {
  Survey total;
  for (std::size_t shard = 0; shard < ledger.size(); ++shard) {
    const ShardSummary& summary = ledger[shard];
    total.dead_bytes += summary.dead_bytes;
    if (summary.has_flushed_pages) total.flushed_shard = shard;
    for (std::size_t queue = 0; queue < total.queues.size(); ++queue) {
      const std::size_t pages = summary.queues[queue].pages;
      const Stamp age = age_of(summary.queues[queue].oldest, now);
      Survey::QueueSurvey& sum = total.queues[queue];
      if (pages != 0 && (sum.pages == 0 || age > sum.oldest_age)) {
        sum.oldest_shard = shard;
        sum.oldest_age = age;
      }
      sum.pages += pages;
      total.small_pages_wanted += static_cast<double>(pages) * summary.small_share;
    }
  }
  return total;
}

}  // namespace cuckood::store
