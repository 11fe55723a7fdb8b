#include "server/service/detail.hpp"

namespace cuckood::server {
namespace {

std::size_t bytes_of_counts(std::string_view prefix) { return 128 + prefix.size(); }

}  // namespace

void Detail::add(std::string_view key, const Counts& more) {
  const std::string_view prefix = key.substr(0, key.find_first_of(delimiters_));
  if (prefix.size() == key.size()) return;
  Stripe& stripe = stripes_[store_.key(prefix).hash % stripes_.size()];
  const std::scoped_lock lock{stripe.mutex};
  auto found = stripe.counts.find(prefix);
  if (found == stripe.counts.end()) {
    if (prefixes_ >= kMostPrefixes || bytes_ >= store_.limit_bytes() / 6 ||
        !store_.can_pay(bytes_of_counts(prefix)))
      return;
    found = stripe.counts.emplace(prefix, Counts{}).first;
    ++prefixes_;
    bytes_ += bytes_of_counts(prefix);
    store_.charge(static_cast<std::ptrdiff_t>(bytes_of_counts(prefix)));
  }
  Counts& sum = found->second;
  sum = {sum.gets + more.gets, sum.hits + more.hits, sum.sets + more.sets,
         sum.deletes + more.deletes};
}

std::optional<Detail::Counts> Detail::next(Place& place) const {
  for (; place.stripe < stripes_.size(); place = {place.stripe + 1}) {
    const auto& [mutex, counts] = stripes_[place.stripe];
    const std::scoped_lock lock{mutex};
    const auto found = place.prefix ? counts.upper_bound(*place.prefix) : counts.begin();
    if (found == counts.end()) continue;
    place.prefix = found->first;
    return found->second;
  }
  return std::nullopt;
}

void Detail::clear() {
  for (Stripe& stripe : stripes_) {
    std::unique_lock lock{stripe.mutex};
    const auto counts = std::exchange(stripe.counts, {});
    lock.unlock();
    std::size_t bytes = 0;
    for (const auto& [prefix, unused] : counts) bytes += bytes_of_counts(prefix);
    prefixes_ -= counts.size();
    bytes_ -= bytes;
    if (bytes != 0) store_.charge(-static_cast<std::ptrdiff_t>(bytes));
  }
}

}  // namespace cuckood::server
