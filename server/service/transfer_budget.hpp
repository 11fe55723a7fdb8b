#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "store/store.hpp"

namespace cuckood::server {

using store::Waker;

// Bytes on their way in or out live in the store's pages, and push items out. This keeps them to
// half of the memory limit: past that, large values wait their turn and stalled transfers are
// dropped. Each tenant has its fair share of that half, and a line of its own. Thread-safe.
class TransferBudget {
 public:
  // Work that needs no more than this never waits for room, so that large values cannot hold up
  // ordinary clients.
  static constexpr std::size_t kUnreservedPages = 2;

  // Room for a whole value, so that half-received values cannot all wait on each other. The oldest
  // and the newest of those that wait are granted in turn.
  //
  // Slow clients can hold all of that room for a long time. So there is a quarter as much again,
  // the fast lane, which goes to the newest that hurries. Whoever dawdles there is to be dropped.
  // Beside 100 slow uploads at -m 64, one of 900 kB takes 0.05 s with it, and 23 s without.
  class Reservation {
   public:
    // `wake` must not use the budget.
    Reservation(TransferBudget& budget, store::TenantId tenant, std::size_t pages, Waker wake);
    // For work that cannot wait. It is granted at once if all that is reserved still fits in the
    // memory limit, and otherwise never.
    Reservation(TransferBudget& budget, store::TenantId tenant, std::size_t pages);
    ~Reservation();
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;

    [[nodiscard]] std::size_t pages() const { return pages_; }
    [[nodiscard]] bool is_granted() const { return is_granted_; }
    // If so, `wake` is called when it is worth asking again.
    [[nodiscard]] bool must_wait();
    // Lets it into the fast lane too, for a value whose client has been seen to send at speed.
    void hurry();
    // Whether it has room in the fast lane that another is waiting for.
    [[nodiscard]] bool holds_up_fast_lane() const;

   private:
    friend class TransferBudget;

    TransferBudget& budget_;
    const store::TenantId tenant_;
    const std::size_t pages_;
    const Waker wake_;
    std::atomic<bool> is_granted_{false};
    std::optional<std::list<Reservation*>::iterator> place_in_line_;
    std::uint64_t number_ = 0;  // In order of joining the line.
    bool is_in_fast_lane_ = false;
  };

  // The pages that one connection keeps from being freed, which count against its tenant.
  class Holding {
   public:
    explicit Holding(TransferBudget& budget) : budget_{budget} {}
    ~Holding() { set(tenant_, 0); }
    Holding(const Holding&) = delete;
    Holding& operator=(const Holding&) = delete;

    void set(store::TenantId tenant, std::size_t pages);

   private:
    TransferBudget& budget_;
    store::TenantId tenant_ = store::kOtherKeys;
    std::size_t pages_ = 0;
  };

  explicit TransferBudget(store::Store& store) : store_{store} {}
  ~TransferBudget() { store_.wake_when_there_is_room(nullptr); }

  // The tenant's connections should take no more pages than they must.
  [[nodiscard]] bool is_tight(store::TenantId tenant) const;
  // Even what it has reserved must wait.
  [[nodiscard]] bool pauses_uploads(store::TenantId tenant) const {
    return is_exhausted() || pins_too_much(tenant);
  }
  // A connection of its that needs more pages is dropped.
  [[nodiscard]] bool is_exhausted(store::TenantId tenant) const;
  // The same for the whole server.
  [[nodiscard]] bool is_tight() const;
  [[nodiscard]] bool is_exhausted() const;

 private:
  struct Line {
    store::Relaxed<std::size_t> granted_pages;  // Also those in the fast lane.
    store::Relaxed<bool> has_waiting;           // For those without the lock.
    std::size_t reserved_pages = 0;
    std::list<Reservation*> waiting;
    bool is_newests_turn = false;
  };

  [[nodiscard]] std::size_t share() const { return store_.limit_pages() / 2; }
  [[nodiscard]] std::size_t fair_pages(store::TenantId tenant) const;
  // That, or what it has been granted and a little more.
  [[nodiscard]] std::size_t allowed_pages(store::TenantId tenant) const;
  [[nodiscard]] bool pins_too_much(store::TenantId tenant) const;
  [[nodiscard]] bool is_overdrawn_by(std::ptrdiff_t pages) const;
  [[nodiscard]] bool try_grant(Reservation& reservation);
  void count_reserved(const Reservation& reservation, int sign);
  void leave_lines(Reservation& reservation);
  void grant_waiting();
  [[nodiscard]] std::size_t fast_lane_pages() const { return share() / 4; }

  store::Store& store_;
  // Pages also come free without any reservation's ending.
  const Waker reconsider_ = [this] {
    const std::scoped_lock lock{mutex_};
    grant_waiting();
  };
  std::atomic<std::size_t> waiting_{0};  // In all the lines. Changed under the lock.
  mutable std::mutex mutex_;  // Guards the rest. It lies inside all of the store's locks.
  std::size_t reserved_pages_ = 0;
  std::size_t fast_pages_ = 0;  // Besides those.
  std::array<Line, store::kMaxTenants> lines_;
  std::map<std::uint64_t, Reservation*> hurrying_;  // Some of those that wait, by number.
  std::uint64_t last_number_ = 0;
  std::set<Reservation*> paused_;  // Granted, and waiting until the budget is not exhausted.
};

}  // namespace cuckood::server
