#include <algorithm>

#include "store/lookahead.hpp"
#include "store/snapshot/snapshot.hpp"
#include "store/spool.hpp"

namespace cuckood::store::snapshot {
namespace {

// Far past any real time, and so far below the type's limit that sums cannot overflow.
constexpr std::int64_t kLatestTime = std::int64_t{1} << 56;

std::int64_t checked_time(std::int64_t time) {
  if (time < -kLatestTime || time > kLatestTime) throw Unusable{"is damaged"};
  return time;
}

// An item that has been read, and waits for the rest of its batch.
struct Pending {
  Record record;
  Expiry expiry = Expiry::never();
  std::optional<Placement> place;
  std::string key;
  Chain chain;
  std::string tail;
};

class Loader {
 public:
  explicit Loader(Store& store) : store_{store}, now_{store.now()} {}

  Loaded load(const Source& source) {
    PagePool& pool = store_.pool();
    if (!store_.config().evicts) pool.lend(pool.reserve_pages() + Reclaimer::kOverdraftPages);
    try {
      BlockReader in{source};
      begin(in.read_plain<Header>());
      while (!in.at_end()) read_group(in);
    } catch (const Unusable& fault) {
      loaded_.fault = fault.what();
    }
    store_batch();
    store_.policy().favour_proven_items(false);
    pool.lend(0);
    store_.reset_counters();
    return loaded_;
  }

 private:
  void begin(const Header& header) {
    store_.skip_cas_past(header.highest_cas);
    // A clock that has gone back says nothing about how long we were down.
    const std::int64_t now_ms = store_.clock().unix_ms_at(now_.tick);
    downtime_ms_ = std::max(now_ms - checked_time(header.saved_at_unix_ms), std::int64_t{0});
    const Expiry flush = expiry_of(header.flush);
    is_flushed_ = flush.has_passed(now_);
    if (!is_flushed_ && !flush.is_never()) store_.flush_at(flush);
  }

  [[nodiscard]] Expiry expiry_of(Deadline deadline) const {
    switch (deadline.kind) {
      case Deadline::Kind::kNever:
        return Expiry::never();
      case Deadline::Kind::kUnixSeconds:
        return Expiry::on_date(checked_time(deadline.time));
      case Deadline::Kind::kMillisecondsAfterSaving: {
        const std::int64_t left =
            std::max<std::int64_t>(checked_time(deadline.time) - downtime_ms_, 0);
        return Expiry::at_tick(now_.tick +
                               (left + kMillisecondsPerTick - 1) / kMillisecondsPerTick);
      }
    }
    throw Unusable{"is damaged"};
  }

  // If the main queue has no room for all of a proven group, the oldest go on trial. Later items
  // push them out from there, and so never push out a more useful group.
  void read_group(BlockReader& in) {
    constexpr std::uint64_t kOverheadBytes = sizeof(Item) + kIndexBytesPerItem;
    const auto group = in.read_plain<Group>();
    const bool is_proven = group.is_proven != 0;
    store_batch();
    store_.policy().favour_proven_items(is_proven);
    const std::uint64_t needed = group.bytes + group.items * kOverheadBytes;
    const std::uint64_t granted = is_proven ? std::min(needed, main_room_) : 0;
    main_room_ -= granted;
    for (std::uint64_t item = 0, passed = 0; item < group.items; ++item) {
      const auto record = in.read_plain<Record>();
      const unsigned reads = record.marks & Record::kFrequencyMask;
      std::optional<Placement> place;
      if (is_proven) {
        place =
            passed < needed - granted ? Placement{Queue::kTrial} : Placement{Queue::kMain, reads};
      }
      read_item(in, record, place);
      passed += kOverheadBytes + record.key_size + record.value_size;
    }
  }

  void read_item(BlockReader& in, const Record& record, std::optional<Placement> place) {
    Pending& item = batch_[batch_size_];
    item.record = record;
    item.place = place;
    if (item.record.key_size == 0 || item.record.key_size > kMaxKeyBytes)
      throw Unusable{"is damaged"};
    item.expiry = expiry_of(item.record.expiry);
    item.key.resize(item.record.key_size);
    in.read(item.key);

    const bool has_expired = is_flushed_ || item.expiry.has_passed(now_);
    const std::size_t size = item.record.value_size;
    const bool has_pages = read_pages(in, size - size % kPageBytes, !has_expired, item.chain);
    item.tail.resize(size % kPageBytes);
    in.read(item.tail);

    ++loaded_.read;
    if (has_expired) ++loaded_.expired;
    if (has_expired || !has_pages) return;
    // A waiting chain takes room from stored items.
    if (++batch_size_ == batch_.size() || !item.chain.empty()) store_batch();
  }

  // Returns false if they were skipped.
  bool read_pages(BlockReader& in, std::size_t size, bool is_wanted, Chain& chain) {
    if (size == 0) return true;
    Spool spool{store_};
    is_wanted = is_wanted && size <= store_.pool().limit_bytes() / 2;
    while (size != 0) {
      const std::string_view some = in.read_some(size);
      is_wanted = is_wanted && spool.try_append(some);
      size -= some.size();
    }
    if (is_wanted) chain = spool.take_value().chain;
    return is_wanted;
  }

  void store_batch() {
    std::array<Key, Lookahead::kMaxKeys> keys;
    Lookahead lookahead{store_};
    for (std::size_t i = 0; i < batch_size_; ++i)
      lookahead.add(keys[i] = store_.key(batch_[i].key), true);
    lookahead.start();
    for (std::size_t i = 0; i < batch_size_; ++i) {
      store_.write(keys[i], now_, [&](Entry& entry) { restore(batch_[i], entry); });
    }
    batch_size_ = 0;
  }

  void restore(Pending& item, Entry& entry) const {
    const Record& record = item.record;
    if (!entry.store({std::move(item.chain), item.tail}, record.flags, item.expiry, item.place))
      return;
    entry.set_cas(record.cas);
    entry.set_fetched((record.marks & Record::kFetched) != 0);
    entry.set_stale((record.marks & Record::kStale) != 0);
  }

  Store& store_;
  const Now now_;
  std::int64_t downtime_ms_ = 0;
  bool is_flushed_ = false;
  std::uint64_t main_room_ = static_cast<std::uint64_t>(
      static_cast<double>(store_.pool().limit_bytes()) * (1 - kS3FifoRule.new_share));
  std::array<Pending, Lookahead::kMaxKeys> batch_;
  std::size_t batch_size_ = 0;
  Loaded loaded_;
};

}  // namespace

Loaded load(Store& store, const Source& source) { return Loader{store}.load(source); }

}  // namespace cuckood::store::snapshot
