#include "server/transfer_budget.hpp"

#include <algorithm>

namespace cuckood::server {
namespace {

// A full store that may not evict has only its reserve to lend, so its transfers go a little past
// the limit.
constexpr std::ptrdiff_t kTightOverdraftPages = (3 << 20) / store::kPageBytes;
constexpr std::ptrdiff_t kMaxOverdraftPages = (5 << 20) / store::kPageBytes;

}  // namespace

TransferBudget::Reservation::Reservation(TransferBudget& budget, std::size_t pages,
                                         std::function<void()> on_granted)
    : budget_{budget}, pages_{pages}, on_granted_{std::move(on_granted)} {
  const std::scoped_lock lock{budget.mutex_};
  if (budget.waiting_.empty() && budget.try_grant(*this)) return;
  place_in_line_ = budget.waiting_.insert(budget.waiting_.end(), this);
  budget.has_waiting_ = true;
}

TransferBudget::Reservation::Reservation(TransferBudget& budget, std::size_t pages)
    : budget_{budget}, pages_{pages} {
  const std::scoped_lock lock{budget.mutex_};
  is_granted_ = budget.reserved_pages_ + pages <= budget.store_.pool().limit_pages();
  if (is_granted_) budget.reserved_pages_ += pages;
}

TransferBudget::Reservation::~Reservation() {
  const std::scoped_lock lock{budget_.mutex_};
  if (is_granted_) {
    budget_.reserved_pages_ -= pages_;
  } else if (place_in_line_) {
    budget_.waiting_.erase(*place_in_line_);
  }
  budget_.grant_waiting();
}

bool TransferBudget::try_grant(Reservation& reservation) {
  const std::size_t in_use = std::max(reserved_pages_, store_.pool().transfer_pages());
  if (reserved_pages_ != 0 && in_use + reservation.pages_ > share()) return false;
  reserved_pages_ += reservation.pages_;
  reservation.is_granted_ = true;
  return true;
}

// In strict order, a newcomer would wait for everyone ahead of it to stall and be dropped.
void TransferBudget::grant_waiting() {
  while (!waiting_.empty()) {
    Reservation& next = *(is_newests_turn_ ? waiting_.back() : waiting_.front());
    if (!try_grant(next)) break;
    is_newests_turn_ ? waiting_.pop_back() : waiting_.pop_front();
    is_newests_turn_ = !is_newests_turn_;
    next.on_granted_();
  }
  if (has_waiting_ && waiting_.empty()) has_waiting_ = false;
}

void TransferBudget::reconsider() {
  if (!has_waiting_) return;
  const std::scoped_lock lock{mutex_};
  grant_waiting();
}

bool TransferBudget::is_overdrawn_by(std::ptrdiff_t pages) const {
  const store::PagePool& pool = store_.pool();
  if (store_.config().evicts) return false;
  const std::ptrdiff_t overdraft =
      -pool.spare_pages() - static_cast<std::ptrdiff_t>(pool.reserve_pages());
  return overdraft > pages && static_cast<std::ptrdiff_t>(pool.transfer_pages()) > pages / 2;
}

bool TransferBudget::is_tight() const {
  return has_waiting_ || store_.pool().transfer_pages() > share() ||
         is_overdrawn_by(kTightOverdraftPages);
}

bool TransferBudget::is_exhausted() const {
  return store_.pool().transfer_pages() > share() * 3 / 2 || is_overdrawn_by(kMaxOverdraftPages);
}

}  // namespace cuckood::server
