#pragma once

#include <list>
#include <memory>

#include "protocol/listing.hpp"
#include "server/service/clients.hpp"
#include "server/service/transfer_budget.hpp"

namespace cuckood::server {

// The connections that have sent `watch`, and the lines that wait for them. One that falls behind
// loses lines, so whoever reports an event never waits for it. Thread-safe; its lock lies inside a
// shard's.
class Watchers final : private store::EvictionListener {
 public:
  static constexpr std::size_t kMost = 20;
  // For each tenant's users. As many are kept for the admins.
  static constexpr std::size_t kMostOfOneParty = 5;

  // For one thread.
  class Watcher {
   public:
    Watcher(Watchers& all, std::string user, protocol::WatchKinds kinds, Waker wake);
    ~Watcher();
    Watcher(const Watcher&) = delete;
    Watcher& operator=(const Watcher&) = delete;

    [[nodiscard]] protocol::WatchKinds kinds() const { return kinds_; }
    // If there is nothing to take, `wake` is called when there is.
    [[nodiscard]] bool must_wait();
    // Whole lines, valid until the next call of either.
    [[nodiscard]] std::string_view take(std::size_t most_bytes);

   private:
    friend class Watchers;

    Watchers& all_;
    const std::string user_;
    const protocol::WatchKinds kinds_;
    const Waker wake_;
    const std::size_t most_bytes_;  // In each of its two buffers.
    std::string taken_;
    std::string_view unsent_;  // Of that.
    // Guarded by the lock.
    std::size_t party_ = 0;
    CachedRights rights_;
    bool is_told_ = false;      // Of the present event.
    std::uint64_t events_ = 0;  // Those that its rights hide leave no gap in the numbers.
    std::string waiting_;
    std::uint64_t skipped_ = 0;  // After those.
    bool is_asleep_ = false;
  };

  struct Counts {
    std::uint64_t watchers = 0;
    std::uint64_t sent = 0;
    std::uint64_t skipped = 0;
  };

  Watchers(store::Store& store, const Access& access) : store_{store}, access_{access} {}

  // Null if there are too many.
  [[nodiscard]] std::unique_ptr<Watcher> add(const Client& client, protocol::WatchKinds kinds,
                                             Waker wake);

  [[nodiscard]] bool want(protocol::WatchKinds kinds) const { return (wanted_ & kinds) != 0; }
  // Whether a watcher with those rights may know of an event.
  using Audience = std::function<bool(const Rights&)>;
  // Calls write(protocol::Cursor&) for what follows "type=", if some watcher has room. It may write
  // one encoded key, and a hundred bytes besides.
  template <class Write>
  void report(protocol::WatchKinds kinds, const Audience& audience, Write write) {
    if (!want(kinds)) return;
    const std::scoped_lock lock{mutex_};
    if (!count_and_find_room(kinds, audience)) return;
    std::array<char, protocol::kMaxListingLineBytes> line;
    protocol::Cursor out{line.data()};
    write(out);
    deliver({line.data(), (out << '\n').position()});
  }
  template <class Write>
  void report(protocol::WatchKinds kinds, std::string_view key, Write write) {
    report(kinds, [&key](const Rights& rights) { return rights.may_read(key); }, write);
  }
  // With no reason, it has just opened.
  void report_connection(const Client& client, std::string_view reason_for_closing = {});

  [[nodiscard]] Counts counts() const;
  void reset_counts();

 private:
  void note_eviction(const Evicted& item, store::Now now) override;
  [[nodiscard]] std::size_t bytes_for_next_buffer() const;
  [[nodiscard]] bool count_and_find_room(protocol::WatchKinds kinds, const Audience& audience);
  void deliver(std::string_view event);
  void gather_wants();

  store::Store& store_;
  const Access& access_;
  store::Relaxed<protocol::WatchKinds> wanted_;
  std::atomic<std::size_t> buffer_bytes_{0};

  alignas(store::kCacheLineBytes) mutable store::SpinMutex mutex_;  // Guards the rest.
  std::vector<Watcher*> watchers_;
  std::uint64_t events_ = 0;
  Counts counts_;
};

}  // namespace cuckood::server
