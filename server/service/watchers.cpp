#include "server/service/watchers.hpp"

#include <fmt/format.h>

namespace cuckood::server {

using protocol::Cursor;
using protocol::kOnlyClass;
using protocol::WatchKinds;

Watchers::Watcher::Watcher(Watchers& all, std::string user, WatchKinds kinds, Waker wake)
    : all_{all},
      user_{std::move(user)},
      kinds_{kinds},
      wake_{std::move(wake)},
      most_bytes_{all.bytes_for_next_buffer()} {
  waiting_.reserve(most_bytes_);
  taken_.reserve(most_bytes_);
  all.buffer_bytes_ += 2 * most_bytes_;
  all.store_.charge(static_cast<std::ptrdiff_t>(2 * most_bytes_));
}

Watchers::Watcher::~Watcher() {
  all_.buffer_bytes_ -= 2 * most_bytes_;
  all_.store_.charge(-static_cast<std::ptrdiff_t>(2 * most_bytes_));
  const std::scoped_lock lock{all_.mutex_};
  std::erase(all_.watchers_, this);
  all_.gather_wants();
}

bool Watchers::Watcher::must_wait() {
  if (!unsent_.empty()) return false;
  taken_.clear();
  const std::scoped_lock lock{all_.mutex_};
  if (skipped_ != 0) waiting_ += fmt::format("skipped={}\n", std::exchange(skipped_, 0));
  taken_.swap(waiting_);
  unsent_ = taken_;
  return is_asleep_ = unsent_.empty();
}

std::string_view Watchers::Watcher::take(std::size_t most_bytes) {
  const std::string_view lines = unsent_.substr(0, unsent_.rfind('\n', most_bytes - 1) + 1);
  unsent_.remove_prefix(lines.size());
  return lines;
}

// Each watcher gets half of what the others have left of one budget, in two buffers.
std::size_t Watchers::bytes_for_next_buffer() const {
  constexpr std::size_t kLeastBytes = 16 << 10;
  const std::size_t budget = std::min<std::size_t>(store_.limit_bytes() / 32, 16 << 20);
  const std::size_t share = (budget - std::min<std::size_t>(budget, buffer_bytes_)) / 2;
  return store_.can_pay(share) ? std::max(share / 2, kLeastBytes) : kLeastBytes;
}

std::unique_ptr<Watchers::Watcher> Watchers::add(const Client& client, WatchKinds kinds,
                                                 Waker wake) {
  auto watcher = std::make_unique<Watcher>(*this, client.user(), kinds, std::move(wake));
  const std::scoped_lock lock{mutex_};
  const bool is_admin = client.rights().is_admin;
  watcher->party_ = client.rights().party();
  const auto own =
      static_cast<std::size_t>(std::ranges::count(watchers_, watcher->party_, &Watcher::party_));
  if (watchers_.size() >= kMost - (is_admin ? 0 : kMostOfOneParty) ||
      (!is_admin && own >= kMostOfOneParty))
    return nullptr;
  watcher->events_ = is_admin ? events_ : 0;
  watchers_.push_back(watcher.get());
  gather_wants();
  return watcher;
}

void Watchers::gather_wants() {
  WatchKinds kinds = 0;
  for (const Watcher* watcher : watchers_) kinds |= watcher->kinds_;
  wanted_ = kinds;
  store_.report_evictions_to(want(protocol::kEvictions) ? this : nullptr);
}

bool Watchers::count_and_find_room(WatchKinds kinds, const Audience& audience) {
  // For this line, and the one that says how many were skipped.
  constexpr std::size_t kRoomNeeded = 2 * protocol::kMaxListingLineBytes;
  ++events_;
  bool has_room = false;
  for (Watcher* watcher : watchers_) {
    watcher->rights_.update(access_, watcher->user_);
    const Rights& rights = watcher->rights_.get();
    const bool may_know = rights.is_admin || audience(rights);
    watcher->events_ += may_know ? 1 : 0;
    watcher->is_told_ = may_know && (watcher->kinds_ & kinds) != 0;
    if (!watcher->is_told_) continue;
    const bool is_full = watcher->waiting_.size() + kRoomNeeded > watcher->most_bytes_;
    if (is_full) ++watcher->skipped_;
    ++(is_full ? counts_.skipped : counts_.sent);
    has_room |= !is_full;
  }
  return has_room;
}

void Watchers::deliver(std::string_view event) {
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  for (Watcher* watcher : watchers_) {
    if (!watcher->is_told_ || watcher->skipped_ != 0) continue;
    std::array<char, 64> start;
    Cursor out{start.data()};
    // The microseconds get their leading zeroes from a 1, which then becomes the point.
    char* const point = (out << "ts=" << time.tv_sec).position();
    out << 1'000'000 + time.tv_nsec / 1000 << " gid=" << watcher->events_ << " type=";
    *point = '.';
    watcher->waiting_.append(start.data(), out.position()).append(event);
    if (std::exchange(watcher->is_asleep_, false)) watcher->wake_();
  }
}

void Watchers::note_eviction(const Evicted& item, store::Now now) {
  report(protocol::kEvictions, item.key, [&](Cursor& out) {
    protocol::write_uri_encoded(out << (item.is_on_disk ? "extwrite" : "eviction") << " key=",
                                item.key);
    out << (item.fetched ? " fetch=yes" : " fetch=no")
        << " ttl=" << item.expiry.seconds_left(now).value_or(-1)
        << " la=" << now.seconds_since(item.accessed_at) << " clsid=" << kOnlyClass;
    item.is_on_disk ? out << " bucket=0" : out << " size=" << item.value_size;
  });
}

void Watchers::report_connection(const Client& client, std::string_view reason_for_closing) {
  report(protocol::kConnectionEvents, &Rights::is_admin, [&](Cursor& out) {
    out << (reason_for_closing.empty() ? "conn_new" : "conn_close");
    if (const std::string_view address = client.address; address.starts_with("tcp")) {
      std::string_view host = address.substr(0, address.rfind(':')).substr(address.find(':') + 1);
      if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
      out << " rip=" << host << " rport=" << address.substr(address.rfind(':') + 1)
          << " transport=tcp";
    } else {
      out << (address.starts_with("unix") ? " rip=unix rport=0 transport=local"
                                          : " rip=gone rport=0 transport=tcp");
    }
    if (!reason_for_closing.empty()) out << " reason=" << reason_for_closing;
    out << " cfd=" << client.socket();
  });
}

Watchers::Counts Watchers::counts() const {
  const std::scoped_lock lock{mutex_};
  return {watchers_.size(), counts_.sent, counts_.skipped};
}

void Watchers::reset_counts() {
  const std::scoped_lock lock{mutex_};
  counts_ = {};
}

}  // namespace cuckood::server
