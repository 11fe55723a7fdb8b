#include "server/report/prefix_survey.hpp"

#include <fmt/format.h>

#include <cmath>

#include "protocol/listing.hpp"

namespace cuckood::server {
namespace {

constexpr std::size_t kGroupsFollowed = 512;

Decimal ratio_of(double part, double whole) { return {whole > 0 ? part / whole : 0, 3}; }

}  // namespace

void PrefixSurvey::Group::add_item(store::ItemView item, double weight) {
  items += weight;
  bytes += weight * static_cast<double>(item.bytes_taken());
  if (!item.marks().fetched) unread_items += weight;
}

void PrefixSurvey::Group::list(StatList& stats, const std::string& start) const {
  stats.add(start + "items", std::llround(items));
  stats.add(start + "bytes", std::llround(bytes));
  stats.add(start + "reads", std::llround(reads));
  stats.add(start + "hit_ratio", ratio_of(hits, reads));
  stats.add(start + "evictions", std::llround(evictions));
  stats.add(start + "unread_share", ratio_of(unread_items, items));
}

std::optional<std::string_view> PrefixSurvey::group_name(std::string_view key) const {
  if (!key.starts_with(under_) || !rights_.may_read(key)) return std::nullopt;
  // Delimiters at the start end no name, since Django's keys begin ":1:". Nor does the second of
  // "users::7".
  const std::string& delimiters = service_.options.prefix_delimiters;
  const bool starts_name = under_.empty() || delimiters.find(under_.back()) != std::string::npos;
  const std::size_t end = key.find_first_of(
      delimiters, starts_name ? key.find_first_not_of(delimiters, under_.size()) : under_.size());
  return end == std::string_view::npos ? std::string_view{} : key.substr(0, end + 1);
}

void PrefixSurvey::step(store::Now now) {
  items_.step(now, [&](store::ItemView item, double weight) {
    if (rights_.may_read(item.key()))
      all_bytes_ += weight * static_cast<double>(item.bytes_taken());
    const auto name = group_name(item.key());
    if (!name) return;
    total_.add_item(item, weight);
    if (name->empty()) return ungrouped_.add_item(item, weight);
    auto group = groups_.lower_bound(*name);
    if (group == groups_.end() || group->first != *name)
      group = groups_.emplace_hint(group, *name, Group{});
    group->second.add_item(item, weight);
  });
  if (groups_.size() >= 2 * kGroupsFollowed)
    dropped_bytes_ += keep_largest(kGroupsFollowed).back()->second.bytes;
}

std::vector<PrefixSurvey::Groups::iterator> PrefixSurvey::keep_largest(std::size_t count) {
  std::vector<Groups::iterator> ranked;
  ranked.reserve(groups_.size());
  for (auto group = groups_.begin(); group != groups_.end(); ++group) ranked.push_back(group);
  std::ranges::stable_sort(ranked, std::greater{}, [](auto group) { return group->second.bytes; });
  for (; ranked.size() > count; ranked.pop_back()) groups_.erase(ranked.back());
  return ranked;
}

template <class Change>
void PrefixSurvey::update(std::string_view key, Change change) {
  const auto name = group_name(key);
  if (!name) return;
  change(total_);
  if (name->empty()) change(ungrouped_);
  if (const auto group = groups_.find(*name); group != groups_.end()) change(group->second);
}

StatList PrefixSurvey::report() {
  const auto ranked = keep_largest(kGroupsListed);
  const double reads_error =
      service_.read_keys.for_each([&](std::string_view key, bool hit, double weight) {
        update(key, [&](Group& group) {
          group.reads += weight;
          group.hits += hit ? weight : 0;
        });
      });
  const double evictions_error =
      service_.store.evicted_keys().for_each([&](std::string_view key, bool, double weight) {
        update(key, [&](Group& group) { group.evictions += weight; });
      });

  StatList stats;
  for (std::size_t rank = 1; const auto group : ranked) {
    const std::string start = fmt::format("prefix_{}_", rank++);
    stats.add(start + "name", protocol::escaped_key(group->first));
    group->second.list(stats, start);
  }
  ungrouped_.list(stats, "ungrouped_");
  total_.list(stats, "total_");
  stats.add("bytes_error", std::llround(all_bytes_ * items_.error_share() + dropped_bytes_));
  // They follow from how busy all tenants are.
  if (!rights_.is_admin) return stats;
  stats.add("reads_error", std::llround(reads_error));
  stats.add("evictions_error", std::llround(evictions_error));
  return stats;
}

}  // namespace cuckood::server
