#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <string>
#include <vector>

namespace cuckood::server::moving {

enum class Phase : std::uint8_t { kNone, kFollowing, kCutOver, kFinished };
inline constexpr std::array kPhaseNames{"none", "following", "cut_over", "finished"};

// What statistics show of a move. Thread-safe.
struct Progress {
  static constexpr std::size_t kMostClientsNamed = 50;

  using Count = std::atomic<std::uint64_t>;
  std::atomic<bool> is_memcached_up{false};
  std::atomic<bool> is_filled{false};
  Count outages{0};
  Count commands_relayed{0};
  // These are since the last cut-over.
  Count items_moved{0};
  Count items_left{0};
  Count items_dropped{0};
  Count keys_pulled{0};
  // Of memcached's other clients: how many there are, and their commands in this phase.
  Count other_clients{0};
  Count other_commands{0};

  struct Details {
    std::vector<std::pair<std::string, std::uint64_t>> clients;  // Addresses, and seconds idle.
    std::string fill_trouble;  // Why memcached does not list its keys.
  };
  template <class Use>
  auto with_details(Use use) {
    const std::scoped_lock lock{mutex_};
    return use(details_);
  }

 private:
  std::mutex mutex_;
  Details details_;
};

}  // namespace cuckood::server::moving
