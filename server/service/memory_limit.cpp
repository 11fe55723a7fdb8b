#include "server/service/memory_limit.hpp"

#include <algorithm>

#include "server/os/log.hpp"

namespace cuckood::server {
namespace {

constexpr std::size_t kFewConnections = 64;
constexpr std::size_t kKernelBytesPerSocket = 6 * 1024;

std::int64_t as_signed(std::size_t bytes) { return static_cast<std::int64_t>(bytes); }

}  // namespace

std::chrono::milliseconds MemoryLimit::follow() {
  // Another process of the container that grows no faster than this is made room for in time.
  constexpr std::int64_t kBytesPerMillisecond = 256 * 1024;
  std::unique_lock lock{mutex_};
  look();
  lock.unlock();
  if (is_short_) give_back(4 * kMebibyte);
  return std::chrono::milliseconds{
      std::clamp<std::int64_t>(credit_ / kBytesPerMillisecond, 5, 250)};
}

void MemoryLimit::begin_loading(std::size_t freed_bytes) {
  const std::scoped_lock lock{mutex_};
  container_ = read_();
  if (container_.limit)
    planned_room_ = as_signed(store_.bytes_in_use() + freed_bytes) + container_.free_bytes;
  look();
}

void MemoryLimit::end_loading() {
  const std::scoped_lock lock{mutex_};
  planned_room_.reset();
  look();
}

void MemoryLimit::spend(std::size_t bytes) {
  credit_ -= as_signed(bytes);
  if (credit_ < 0) {
    const std::scoped_lock lock{mutex_};
    if (credit_ < 0) look();
  }
  // The background thread may not be given a core in time.
  if (is_short_) give_back(2 * bytes);
}

void MemoryLimit::give_back(std::size_t bytes) {
  store_.give_memory_back(store::pages_for(bytes),
                          is_dire_ ? store::IfTierIsBehind::kDrop : store::IfTierIsBehind::kKeep);
}

std::size_t MemoryLimit::asked() const {
  return asked_.value_or(automatic_memory_bytes(own_limit_));
}

// For what is not measured or not reported: the store's overdraft, the code in the page cache, and
// in cgroup v1 the kernel's page tables and sockets.
std::size_t MemoryLimit::margin_within(std::size_t ceiling, std::size_t connections) const {
  // With -M nothing can be taken back from items, so connections that are still to come count too.
  const std::size_t promised = options_.evicts ? 0 : options_.max_connections * kBytesPerConnection;
  return 6 * kMebibyte + std::min(ceiling / 64, 256 * kMebibyte) +
         std::max(connections * kKernelBytesPerSocket, std::min(promised, ceiling / 4));
}

void MemoryLimit::look() {
  // The two must be of one moment, or a store that grows would be taken for someone else.
  std::int64_t in_store = 0;
  for (int tries = 0; tries < 3; ++tries) {
    in_store = as_signed(store_.bytes_in_use());
    container_ = read_();
    if (std::abs(as_signed(store_.bytes_in_use()) - in_store) < as_signed(kMebibyte)) break;
  }
  if (container_.own_limit) own_limit_ = container_.own_limit;
  const std::size_t asked = this->asked();
  if (!container_.limit) {
    set_limit(asked, asked);
    credit_ = INT64_MAX;
    is_short_ = is_dire_ = false;
    sockets_ = Sockets::kFine;
    admits_connections_ = true;
    return;
  }

  const std::size_t ceiling = *container_.limit;
  const std::size_t connections = clients_.size();
  const std::int64_t margin = as_signed(margin_within(ceiling, connections));
  is_dire_ = container_.free_bytes < margin / 4;
  const bool is_as_planned = planned_room_ && !is_dire_;
  // Pages of the store that have gone to swap seem free, but are not for it to fill again.
  const std::int64_t room = std::min(
      is_as_planned ? *planned_room_ : in_store + container_.free_bytes, as_signed(ceiling));
  const std::size_t least = std::min(asked, least_memory_bytes(options_.shards));
  const auto fits = static_cast<std::size_t>(std::max(room - margin, as_signed(least)));
  // It goes up only by a clear step, so that it does not change at every look.
  const std::size_t whole = std::max(fits / kMebibyte * kMebibyte, least);
  const bool stays = whole == store_.limit_bytes() + kMebibyte;
  set_limit(fits >= asked ? asked : stays ? store_.limit_bytes() : whole, asked);

  // A loader reports the store's growth too.
  const std::int64_t growth =
      is_as_planned ? 0 : std::max<std::int64_t>(as_signed(store_.limit_bytes()) - in_store, 0);
  credit_ = std::max(container_.free_bytes - growth - margin / 2, as_signed(kMebibyte / 2));
  is_short_ = container_.free_bytes < margin / 2;
  const bool has_nothing_to_give = is_short_ && (fits == least || !options_.evicts);
  const std::size_t in_sockets = binds_ ? container_.socket_bytes : 0;
  sockets_ = has_nothing_to_give || in_sockets > ceiling / 4 ? Sockets::kFarTooMuch
             : in_sockets > ceiling / 16                     ? Sockets::kTooMuch
                                                             : Sockets::kFine;
  const bool is_crowded_out = has_nothing_to_give || (binds_ && store_.limit_bytes() < ceiling / 4);
  // So few cannot be what has taken the memory.
  admits_connections_ = connections < kFewConnections || !is_crowded_out;
}

void MemoryLimit::set_limit(std::size_t bytes, std::size_t asked) {
  constexpr std::uint32_t kSecondsBetweenWarnings = 60;
  if (bytes != store_.limit_bytes()) static_cast<void>(store_.set_memory_limit(bytes));
  if (binds_ == (bytes < asked)) return;
  binds_ = bytes < asked;
  const store::Now now = store_.clock().read();
  if (!binds_ || (warned_at_ && now.seconds_since(*warned_at_) < kSecondsBetweenWarnings)) return;
  warned_at_ = now.tick;
  log(Level::kWarning, "the container's limit of {} MB has room for {} MB of cache, not for {} MB",
      container_.limit.value_or(0) / kMebibyte, bytes / kMebibyte, asked / kMebibyte);
}

bool MemoryLimit::ask_for(std::size_t bytes) {
  if (bytes < least_memory_bytes(options_.shards) || bytes < 2 * options_.max_item_bytes ||
      !store_.can_work_within(bytes)) {
    return false;
  }
  const std::scoped_lock lock{mutex_};
  asked_ = bytes;
  warned_at_.reset();
  binds_ = false;
  look();
  return true;
}

std::size_t MemoryLimit::asked_bytes() const {
  const std::scoped_lock lock{mutex_};
  return asked();
}

CgroupMemory MemoryLimit::last_reading() const {
  const std::scoped_lock lock{mutex_};
  return container_;
}

}  // namespace cuckood::server
