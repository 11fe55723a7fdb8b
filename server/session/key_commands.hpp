#pragma once

#include "protocol/model/command.hpp"
#include "server/service/service.hpp"
#include "server/session/fetcher.hpp"
#include "server/session/slow_reply.hpp"
#include "server/session/witness.hpp"

namespace cuckood::server {

// memcached's operations on one key, for every dialect. Each runs a command, counts it, and writes
// its reply. Made afresh for each turn, by one thread.
class KeyCommands {
 public:
  using Command = protocol::Command;

  KeyCommands(Service& service, ThreadCounts& counts, Output& output, int socket, store::Now now,
              Fetcher& of_session)
      : fetcher{of_session},
        store_{service.store},
        transfers_{service.transfers},
        options_{service.options},
        counts_{counts},
        output_{output},
        witness_{service, counts, socket, now},
        now_{now} {}

  // If so, the last command did nothing, and must be run again once its item has been fetched.
  [[nodiscard]] bool take_needs_fetch() { return std::exchange(needs_fetch_, false); }
  Fetcher& fetcher;
  [[nodiscard]] std::unique_ptr<Pending> get(const Command& command, const store::Key& key);
  // `reserved_pages` is what the caller has of the TransferBudget.
  void store(const Command& command, const store::Key& key, store::Value&& value,
             std::size_t reserved_pages = 0);
  void erase(const Command& command, const store::Key& key);
  void arithmetic(const Command& command, const store::Key& key);
  void inspect(const Command& command, const store::Key& key);

  // Whether a value of that size is within -I.
  [[nodiscard]] bool fits(std::size_t key_size, std::size_t value_size, std::uint32_t flags) const {
    // memcached's overhead, and not ours, so that the same values fit.
    constexpr std::size_t kOverheadBytes = 59;
    return key_size + value_size + kOverheadBytes + (flags != 0 ? 4 : 0) <= options_.max_item_bytes;
  }
  // -I may be at most half of -m, but the container may have room for less than that.
  [[nodiscard]] bool has_room_for(std::size_t value_size) const {
    return value_size <=
           std::min(store_.limit_bytes() / 2, store_.limit_pages() * store::kPageBytes);
  }
  // Whether a store command's value may be taken in.
  [[nodiscard]] protocol::Status check_size(const Command& command, bool is_to_come) const {
    if (!fits(command.key.size(), command.data_size, command.flags)) return Status::kTooLarge;
    return is_to_come && !has_room_for(command.data_size) ? Status::kOutOfMemory : Status::kOk;
  }
  // The pages that store() would need for the command, with the item as it is now. Nothing if that
  // must first be fetched.
  [[nodiscard]] std::optional<std::size_t> pages_to_store(const Command& command,
                                                          const store::Key& key);
  // Answers a store whose value is too large, or has no room.
  void refuse_value(const Command& command, const store::Key& key, protocol::Status why);

  [[nodiscard]] store::Expiry expiry_of(protocol::Exptime exptime) const;

 private:
  void report_store(const Command& command, const store::Key& key, protocol::Status status,
                    std::size_t size);
  using Result = protocol::Result;
  using Status = protocol::Status;

  // Calls use(store::Entry&) and returns true, unless the item must first be fetched.
  template <class Use>
  [[nodiscard]] bool with_item(const Command& command, const store::Key& key, bool may_store,
                               Use use) {
    const auto use_if_here = [&](store::Entry& entry) {
      needs_fetch_ = entry.may_be_elsewhere() && !fetcher.settle(command, key, entry, now_);
      if (!needs_fetch_) use(entry);
    };
    may_store ? store_.write(key, now_, use_if_here) : store_.access(key, now_, use_if_here);
    return !needs_fetch_;
  }

  [[nodiscard]] bool cas_differs(const Command& command, const store::Entry& entry) const {
    return command.cas && (!options_.uses_cas || *command.cas != entry.item().cas());
  }
  [[nodiscard]] std::uint64_t cas_of(const store::Entry& entry) const {
    return options_.uses_cas ? entry.item().cas() : 0;
  }

  void count_use(const store::Key& key, std::size_t value_bytes) {
    if (!options_.allows_dumps) return;
    counts_.keys_by_requests.count(key, 1, now_.tick);
    counts_.keys_by_bytes.count(key, key.text.size() + value_bytes, now_.tick);
  }

  // Returns the size of the value, if it is sent.
  std::size_t answer_hit(const Command& command, const store::Key& key, store::Entry& entry,
                         bool created);
  void apply_ttl_steps(const Command& command, store::Entry& entry, bool created, Result& result);
  [[nodiscard]] Status put(const Command& command, store::Entry& entry, store::Value&& value,
                           std::uint32_t flags, store::Expiry expiry, Result& result);
  [[nodiscard]] Status finish_put(const Command& command, store::Entry& entry, bool is_stored,
                                  Result& result);
  [[nodiscard]] Status replace(const Command& command, store::Entry& entry, store::Value&& value,
                               Result& result);
  [[nodiscard]] Status join(const Command& command, const store::Key& key, store::Value& value,
                            std::size_t reserved_pages, Result& result);
  [[nodiscard]] Status erase(const Command& command, store::Entry& entry);
  [[nodiscard]] Status add_to(const Command& command, store::Entry& entry, Result& result);

  store::Store& store_;
  TransferBudget& transfers_;
  const Options& options_;
  ThreadCounts& counts_;
  Output& output_;
  Witness witness_;
  const store::Now now_;
  bool needs_fetch_ = false;
  std::unique_ptr<SlowReply> rest_of_reply_;  // Only during get().
};

}  // namespace cuckood::server
