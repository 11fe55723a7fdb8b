#pragma once

#include <map>

#include "server/report/stats.hpp"
#include "store/store.hpp"

namespace cuckood::server {

// Works out `stats prefixes`, in short steps and bounded memory. Nothing is kept by prefix between
// surveys: each groups a fresh sample of the items, and the standing samples of reads and
// evictions.
class PrefixSurvey {
 public:
  static constexpr std::size_t kGroupsListed = 50;

  // It covers the keys that start with `under`, and that the rights show.
  PrefixSurvey(Service& service, const Rights& rights, std::string under)
      : service_{service}, rights_{rights}, under_{std::move(under)}, items_{service.store} {}

  [[nodiscard]] bool done() const { return items_.done(); }
  void step(store::Now now);
  // Once it is done.
  [[nodiscard]] StatList report();

 private:
  struct Group {
    double items = 0;
    double bytes = 0;
    double unread_items = 0;
    double reads = 0;
    double hits = 0;
    double evictions = 0;

    void add_item(store::ItemView item, double weight);
    void list(StatList& stats, const std::string& start) const;
  };
  using Groups = std::map<std::string, Group, std::less<>>;

  // Nothing if the key is not covered, and empty if it has no further delimiter.
  [[nodiscard]] std::optional<std::string_view> group_name(std::string_view key) const;
  // Calls change(Group&) for the total, and for the key's group if that is known.
  template <class Change>
  void update(std::string_view key, Change change);
  // Leaves that many, and returns them largest first.
  std::vector<Groups::iterator> keep_largest(std::size_t count);

  Service& service_;
  const Rights& rights_;
  const std::string under_;
  store::ItemSample items_;
  Groups groups_;
  Group ungrouped_;
  Group total_;
  double all_bytes_ = 0;      // Of any keys that may be seen.
  double dropped_bytes_ = 0;  // The most that a group can have lost by being dropped.
};

}  // namespace cuckood::server
