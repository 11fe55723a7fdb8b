#include <algorithm>
#include <queue>
#include <ranges>

#include "store/snapshot/snapshot.hpp"

namespace cuckood::store::snapshot {
namespace {

// Calls visit(const Shard&, PageId) with every page of items, oldest first.
template <class Visit>
void for_each_page(Store& store, Visit visit) {
  const PagePool& pool = store.pool();
  const auto is_younger = [&pool, now = pool.stamp()](PageId one, PageId other) {
    return now - pool[one].opened_at < now - pool[other].opened_at;
  };
  std::priority_queue<PageId, std::vector<PageId>, decltype(is_younger)> heads{is_younger};
  for (std::size_t shard = 0; shard < store.config().shards; ++shard) {
    for (const Queue queue : kQueues) {
      const PageId head = store.shard(shard).log.oldest_page(queue);
      if (head != kNoPage) heads.push(head);
    }
  }
  while (!heads.empty()) {
    const PageId page = heads.top();
    heads.pop();
    if (pool[page].next != kNoPage) heads.push(pool[page].next);
    visit(store.shard(pool[page].shard), page);
  }
}

class Saver {
 public:
  Saver(Store& store, const Sink& sink) : store_{store}, out_{sink}, now_{store.now()} {}

  std::size_t save() {
    out_.write_plain(Header{.saved_at_unix_ms = store_.clock().unix_ms_at(now_.tick),
                            .highest_cas = store_.highest_cas(),
                            .flush = deadline_of(store_.flush_time())});
    for (const Rank rank : kRanks) save_all_of(rank);
    out_.finish();
    return saved_;
  }

 private:
  [[nodiscard]] Deadline deadline_of(Expiry expiry) const {
    if (expiry.is_never()) return {};
    if (expiry.is_date()) return {Deadline::Kind::kUnixSeconds, expiry.date()};
    const std::int64_t ticks = std::int64_t{expiry.due_tick(now_)} - now_.tick;
    return {Deadline::Kind::kMillisecondsAfterSaving, ticks * kMillisecondsPerTick};
  }

  [[nodiscard]] bool can_hold(Queue queue, Rank rank) const {
    return std::ranges::any_of(std::views::iota(0U, Standing::kMostReads + 1), [&](unsigned reads) {
      return rank_of(rule_, queue, reads) == rank;
    });
  }

  // Calls visit(const ItemLog&, ItemRef) with the live items of a rank, oldest first.
  template <class Visit>
  void for_each_of(Rank rank, Visit visit) {
    for_each_page(store_, [&](const Shard& shard, PageId id) {
      const Page& page = store_.pool()[id];
      if (!can_hold(page.queue, rank)) return;
      shard.log.for_each_item(id, page.begin, [&](ItemRef ref) {
        const Item& item = shard.log[ref];
        if (rank_of(rule_, page.queue, item.frequency) == rank &&
            !Expiry{item.expiry}.has_passed(now_)) {
          visit(shard.log, ref);
        }
        return true;
      });
    });
  }

  void save_all_of(Rank rank) {
    Group group{.is_proven = rank != Rank::kNew};
    for_each_of(rank, [&](const ItemLog& log, ItemRef ref) {
      ++group.items;
      group.bytes += log[ref].key_size + log.value_size(log[ref]);
    });
    out_.write_plain(group);
    if (group.items != 0)
      for_each_of(rank, [&](const ItemLog& log, ItemRef ref) { save_item(log, ref); });
  }

  void save_item(const ItemLog& log, ItemRef ref) {
    const Item& item = log[ref];
    const int marks =
        item.frequency | (item.fetched ? Record::kFetched : 0) | (item.stale ? Record::kStale : 0);
    out_.write_plain(Record{.key_size = item.key_size,
                            .marks = static_cast<std::uint8_t>(marks),
                            .value_size = static_cast<std::uint32_t>(log.value_size(item)),
                            .flags = item.flags(),
                            .cas = item.cas,
                            .expiry = deadline_of(item.expiry)});
    out_.write(item.key());
    if (item.has_chain) {
      Chain::share(store_.pool(), item.chain()).for_each_piece([&](std::string_view page) {
        out_.write(page);
        return true;
      });
    }
    out_.write(log.tail(ref).first);
    out_.write(log.tail(ref).second);
    ++saved_;
  }

  Store& store_;
  BlockWriter out_;
  const Now now_;
  const Rule& rule_ = store_.policy().rule();
  std::size_t saved_ = 0;
};

}  // namespace

std::size_t save(Store& store, const Sink& sink) { return Saver{store, sink}.save(); }

}  // namespace cuckood::store::snapshot
