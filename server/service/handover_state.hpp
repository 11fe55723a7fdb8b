#pragma once

#include <atomic>
#include <functional>

#include "store/store.hpp"

namespace cuckood::server {

// What connections and statistics know of handovers. Thread-safe.
struct HandoverState {
  enum class Phase : std::uint8_t { kNone, kTakingOver, kHandingOver, kRelaying };
  static constexpr std::array kPhaseNames{"none", "taking_over", "handing_over", "relaying"};

  // While this is set, no command runs, and each connection leaves for the successor.
  std::atomic<bool> has_given_up_keys{false};
  std::atomic<bool> is_in_place{false};
  std::atomic<bool> has_predecessor{false};  // The server that this one replaced is still running.
  // These two are set before serving starts.
  std::string answer_to_greeting = "ERROR\r\n";
  std::function<void()> shut_predecessor_down = [] {};

  alignas(store::kCacheLineBytes) std::atomic<Phase> phase{Phase::kNone};
  store::handover::Progress progress;
  std::atomic<std::uint64_t> relayed_connections{0};
  std::atomic<std::uint64_t> dropped_connections{0};  // For lack of descriptors or memory.
  std::atomic<std::uint64_t> failures{0};
};

}  // namespace cuckood::server
