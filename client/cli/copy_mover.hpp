#pragma once

#include <ctime>

#include "client/cli/copy_mark.hpp"
#include "client/cli/copy_side.hpp"

namespace cuckood::cli {

// What a copy knows of one key.
struct CopiedKey {
  enum class State : std::uint8_t {
    kDue,
    kCopied,
    kUnchanged,  // An earlier run had copied the same value.
    kGone,       // From the source.
    kTheirs,     // A client has written it in the target.
    kRemoved,    // The target has lost our copy, perhaps to a client's delete.
    kTooLarge,
    kFailed,
  };

  std::optional<std::uint64_t> source_cas;  // Of the last value that this run has dealt with.
  std::optional<std::uint64_t> target_cas;  // Of our copy, while it may be there.
  std::int64_t expires_at = 0;              // By the source's clock. Negative for never.
  std::time_t our_copy_ends_at = 0;         // By this machine's clock. 0 for never.
  std::uint32_t bytes = 0;
  std::uint32_t listed_in_pass = 0;
  State state = State::kDue;

  [[nodiscard]] bool has_ended_by(std::time_t time) const {
    return our_copy_ends_at != 0 && our_copy_ends_at <= time;
  }
};
using CopyEntry = std::pair<const std::string, CopiedKey>;

// Makes the target agree with the source on some keys at a time.
//
// The first write of a key is an add, and each later one names the CAS of our copy. So an item that
// a client has written in the target is never replaced or deleted.
class ItemMover {
 public:
  struct Counts {
    std::uint64_t copied = 0;
    std::uint64_t updated = 0;
    std::uint64_t deleted = 0;
    std::uint64_t expired = 0;
    std::uint64_t unexplained = 0;  // See compare_with_theirs.
  };
  struct Leftovers {
    std::vector<CopyEntry*> again;
    std::vector<CopyEntry*> unread;  // A slow disk may have hidden them.
  };
  using Complaint = std::function<void(const std::string&)>;

  ItemMover(CopySide& source, CopySide& target, Complaint complain)
      : source_{source}, target_{target}, complain_{std::move(complain)} {}

  // Each entry ends in another state than kDue, or is returned.
  [[nodiscard]] Leftovers move(std::vector<CopyEntry*> batch);
  void fail(CopyEntry& entry, const std::string& why);
  [[nodiscard]] const Counts& counts() const { return counts_; }

  std::optional<CopyMarks> marks;  // If the target lets a write choose its CAS.
  // Where an earlier run's copies cannot be recognised, this counts the items that may be such and
  // differ from the source's.
  bool compare_with_theirs = false;

 private:
  // A write to the target.
  struct Write {
    CopyEntry* entry;
    std::uint64_t source_cas;
    std::uint64_t contents = 0;  // A hash.
    std::time_t ends_at = 0;
    std::optional<CopiedKey::State> after_deletion{};
  };

  bool can_be_named(CopyEntry& entry);
  void find_theirs(const std::vector<CopyEntry*>& batch);
  void pass_on(CopyEntry& entry, const client::Reply& reply);
  void sort_out_misses(Leftovers& leftovers);
  void withdraw(CopyEntry& entry, std::uint64_t source_cas, CopiedKey::State state);
  void settle_writes(Leftovers& leftovers);
  void settle(const Write& write, client::Status status, std::uint64_t new_cas,
              Leftovers& leftovers);
  void compare_refused();

  CopySide& source_;
  CopySide& target_;
  const Complaint complain_;
  Counts counts_;
  std::uint64_t failures_ = 0;
  // These are for one batch.
  std::vector<CopyEntry*> missed_;
  std::vector<Write> sent_;
  std::vector<Write> refused_;
};

}  // namespace cuckood::cli
