#pragma once

#include <chrono>

#include "server/moving/source.hpp"

namespace cuckood::server::moving {

using Instant = std::chrono::steady_clock::time_point;

// After the cut-over: has memcached list its keys, and pulls those that are not here.
//
// The list is taken as fast as it comes, and kept in pages. memcached 1.6.18 holds a lock while it
// waits for a slow reader, which would stop the pulls too. A list that does not fit is taken in
// parts.
class Fill {
 public:
  Fill(store::Store& store, Source& source, Progress& progress)
      : store_{store}, source_{source}, progress_{progress} {}
  ~Fill() { source_.close_listing_link(); }
  Fill(const Fill&) = delete;
  Fill& operator=(const Fill&) = delete;

  // Returns when it should be called again, if sooner than the next tick or reply.
  std::optional<Instant> step(Instant now);
  [[nodiscard]] bool is_done() const { return is_done_; }

  std::uint64_t items_per_second = 0;  // 0 for no limit.

 private:
  struct Batch {
    std::shared_ptr<Pull> pull;
    Instant sent_at;
  };

  void list(Instant now);
  bool take_listed(std::string_view line);
  void start_again(Instant now, const std::string& why);
  void end_batches(Instant now);
  void send_batch(Instant now);
  [[nodiscard]] bool has_keys() const { return !keys_.empty() || !next_keys_.empty(); }

  store::Store& store_;
  Source& source_;
  Progress& progress_;
  bool is_done_ = false;

  std::size_t parts_ = 1;
  std::size_t parts_listed_ = 0;
  bool is_listing_ = false;
  bool has_overflowed_ = false;
  std::size_t listed_bytes_ = 0;
  Instant list_at_;
  // A line for each, with the item's size and its key as listed.
  HeldBytes keys_{store_};
  std::string taken_keys_;
  std::string_view next_keys_;  // Of those.

  std::deque<Batch> batches_;
  std::size_t keys_per_batch_ = 16;
  Instant::duration quickest_batch_ = Instant::duration::max() / 4;
  Instant send_at_;
};

}  // namespace cuckood::server::moving
