#include "server/service/transfer_budget.hpp"

#include <algorithm>

namespace cuckood::server {
namespace {

// A full store that may not evict has only its reserve to lend, so its transfers go a little past
// the limit.
constexpr std::ptrdiff_t kTightOverdraftPages = (3 << 20) / store::kPageBytes;
constexpr std::ptrdiff_t kMaxOverdraftPages = (5 << 20) / store::kPageBytes;

}  // namespace

TransferBudget::Reservation::Reservation(TransferBudget& budget, store::TenantId tenant,
                                         std::size_t pages, Waker wake)
    : budget_{budget}, tenant_{tenant}, pages_{pages}, wake_{std::move(wake)} {
  const std::scoped_lock lock{budget.mutex_};
  std::list<Reservation*>& waiting = budget.lines_[tenant].waiting;
  if (waiting.empty() && budget.try_grant(*this)) return;
  place_in_line_ = waiting.insert(waiting.end(), this);
  ++budget.waiting_;
  budget.lines_[tenant].has_waiting = true;
  number_ = ++budget.last_number_;
  budget.grant_waiting();
}

TransferBudget::Reservation::Reservation(TransferBudget& budget, store::TenantId tenant,
                                         std::size_t pages)
    : budget_{budget}, tenant_{tenant}, pages_{pages} {
  const std::scoped_lock lock{budget.mutex_};
  is_granted_ = budget.reserved_pages_ + budget.fast_pages_ + pages <= budget.store_.limit_pages();
  if (is_granted_) budget.count_reserved(*this, 1);
}

TransferBudget::Reservation::~Reservation() {
  const std::scoped_lock lock{budget_.mutex_};
  if (is_in_fast_lane_) {
    budget_.fast_pages_ -= pages_;
    budget_.lines_[tenant_].granted_pages -= pages_;
  } else if (is_granted_) {
    budget_.count_reserved(*this, -1);
  }
  budget_.leave_lines(*this);
  budget_.paused_.erase(this);
  budget_.grant_waiting();
}

bool TransferBudget::Reservation::must_wait() {
  if (!is_granted_) return true;
  if (!budget_.pauses_uploads(tenant_)) return false;
  const std::scoped_lock lock{budget_.mutex_};
  budget_.paused_.insert(this);
  budget_.grant_waiting();
  return true;
}

void TransferBudget::Reservation::hurry() {
  const std::scoped_lock lock{budget_.mutex_};
  if (is_granted_ || pages_ > budget_.fast_lane_pages()) return;
  budget_.hurrying_.emplace(number_, this);
  budget_.grant_waiting();
}

bool TransferBudget::Reservation::holds_up_fast_lane() const {
  const std::scoped_lock lock{budget_.mutex_};
  return is_in_fast_lane_ && !budget_.hurrying_.empty();
}

void TransferBudget::count_reserved(const Reservation& reservation, int sign) {
  reserved_pages_ += sign * reservation.pages_;
  lines_[reservation.tenant_].reserved_pages += sign * reservation.pages_;
  lines_[reservation.tenant_].granted_pages += sign * reservation.pages_;
}

void TransferBudget::leave_lines(Reservation& reservation) {
  if (const auto place = std::exchange(reservation.place_in_line_, {})) {
    Line& line = lines_[reservation.tenant_];
    line.waiting.erase(*place);
    line.has_waiting = !line.waiting.empty();
    --waiting_;
  }
  hurrying_.erase(reservation.number_);
}

// A tenant's first value need not fit in its share, nor wait for what others' replies hold.
bool TransferBudget::try_grant(Reservation& reservation) {
  const std::size_t own = lines_[reservation.tenant_].reserved_pages;
  const std::size_t in_use =
      own == 0 ? reserved_pages_ : std::max(reserved_pages_, store_.transfer_pages());
  if (reserved_pages_ != 0 && in_use + reservation.pages_ > share()) return false;
  if (own != 0 && own + reservation.pages_ > fair_pages(reservation.tenant_)) return false;
  count_reserved(reservation, 1);
  reservation.is_granted_ = true;
  return true;
}

// In strict order, a newcomer would wait for everyone ahead of it to stall and be dropped.
void TransferBudget::grant_waiting() {
  // First, so that no page is missed.
  if (waiting_ != 0 || !paused_.empty()) store_.wake_when_there_is_room(&reconsider_);
  for (auto* line = lines_.begin(); waiting_ != 0 && line != lines_.end(); ++line) {
    while (!line->waiting.empty()) {
      Reservation& next = *(line->is_newests_turn ? line->waiting.back() : line->waiting.front());
      if (!try_grant(next)) break;
      leave_lines(next);
      line->is_newests_turn = !line->is_newests_turn;
      next.wake_();
    }
  }
  while (!hurrying_.empty()) {
    Reservation& next = *hurrying_.rbegin()->second;
    if (fast_pages_ + next.pages_ > fast_lane_pages()) break;
    leave_lines(next);
    fast_pages_ += next.pages_;
    lines_[next.tenant_].granted_pages += next.pages_;
    next.is_in_fast_lane_ = true;
    next.is_granted_ = true;
    next.wake_();
  }
  std::erase_if(paused_, [this](const Reservation* paused) {
    return !pauses_uploads(paused->tenant_) && (paused->wake_(), true);
  });
}

void TransferBudget::Holding::set(store::TenantId tenant, std::size_t pages) {
  if (pages == pages_ && (pages == 0 || tenant == tenant_)) return;
  const bool has_let_go = pages < pages_ || tenant != tenant_;
  budget_.store_.count_pages_of_connection(tenant_, -static_cast<std::ptrdiff_t>(pages_));
  budget_.store_.count_pages_of_connection(tenant_ = tenant,
                                           static_cast<std::ptrdiff_t>(pages_ = pages));
  if (has_let_go) budget_.reconsider_();
}

std::size_t TransferBudget::fair_pages(store::TenantId tenant) const {
  return static_cast<std::size_t>(static_cast<double>(share()) * store_.fair_share(tenant));
}

std::size_t TransferBudget::allowed_pages(store::TenantId tenant) const {
  constexpr std::size_t kPagesForReplies = (2 << 20) / store::kPageBytes;
  return std::max(fair_pages(tenant), lines_[tenant].granted_pages + kPagesForReplies);
}

// Evicting an item that is being sent frees nothing, so too many of those also hold uploads back.
bool TransferBudget::pins_too_much(store::TenantId tenant) const {
  return store_.has_several_tenants() &&
         store_.pages_of_connections(tenant) > allowed_pages(tenant) * 3 / 2;
}

bool TransferBudget::is_tight(store::TenantId tenant) const {
  if (!store_.has_several_tenants()) return is_tight();
  const std::size_t pages = store_.transfer_pages(tenant);
  return lines_[tenant].has_waiting || pauses_uploads(tenant) ||
         pages > (is_tight() ? fair_pages(tenant) / 2 : allowed_pages(tenant));
}

// This drops even a client that reads at once, so it waits until others' reserves are at stake.
bool TransferBudget::is_exhausted(store::TenantId tenant) const {
  if (is_exhausted()) return true;
  if (!pins_too_much(tenant)) return false;
  const auto borrowable = static_cast<std::size_t>(static_cast<double>(share()) *
                                                   (1 - store_.share_reserved_by_others(tenant)));
  return store_.transfer_pages() > std::max(allowed_pages(tenant), borrowable) * 3 / 2;
}

bool TransferBudget::is_overdrawn_by(std::ptrdiff_t pages) const {
  return !store_.config().evicts && store_.pages_past_limit() > pages &&
         static_cast<std::ptrdiff_t>(store_.transfer_pages()) > pages / 2;
}

bool TransferBudget::is_tight() const {
  return waiting_ != 0 || store_.transfer_pages() > share() ||
         is_overdrawn_by(kTightOverdraftPages);
}

bool TransferBudget::is_exhausted() const {
  return store_.transfer_pages() > share() * 3 / 2 || is_overdrawn_by(kMaxOverdraftPages);
}

}  // namespace cuckood::server
