#pragma once

#include "store/compression/backlog.hpp"
#include "store/compression/learners.hpp"
#include "store/reclaim/page_reclaim.hpp"

namespace cuckood::store {

// Compresses the values that are shorter than a page, a page of items at a time. It copies them
// under the shard's lock, compresses them with no lock, and then repacks the page. For one thread.
class PageCompressor {
 public:
  PageCompressor(SharedState& shared, const Shards& shards, const Backlogs& backlogs,
                 Learners& learners)
      : shared_{shared}, shards_{shards}, backlogs_{backlogs}, learners_{learners} {}

  // Does some tens of microseconds of work, and returns false if there was none.
  bool step(Now now);

  // Has it go back for the pages that it passed over as soon as it can.
  void hurry() { may_go_back_at_ = 0; }

  // While it is, no dictionary may be removed or replaced.
  [[nodiscard]] bool is_amid_page() const { return page_ != kNoPage; }
  [[nodiscard]] TenantId tenant() const { return tenant_; }
  void abandon_page() { page_ = kNoPage; }
  // Goes through all items again, and compresses afresh those that name the dictionary.
  // kNoDictionary calls that off.
  void retire(DictionaryId dictionary);
  [[nodiscard]] DictionaryId retiring() const { return retiring_; }
  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  // A part of a buffer.
  struct Span {
    std::uint32_t at = 0;
    std::uint32_t size = 0;

    [[nodiscard]] static Span append(std::string& buffer, SplitBytes bytes);
    [[nodiscard]] std::string_view of(std::string_view buffer) const {
      return buffer.substr(at, size);
    }
  };
  struct Copy {
    ItemRef item;
    Encoding encoding;
    Span bytes;  // In copied_.
    Encoding new_encoding;
    Span new_bytes;  // In made_. Empty if the item is to stay as it is.
  };

  [[nodiscard]] bool is_all_waiting() const {
    return learners_.only() != nullptr && learners_.only()->is_waiting();
  }
  bool start_page();
  bool start_page_in(Shard& shard, Queue queue);
  void copy_values(const Shard& shard, PageId page);
  // Returns the size of the value.
  std::size_t compress(Copy& copy);
  void finish_page(Now now);
  void pace_by_outcome(bool has_paid);
  [[nodiscard]] std::optional<Recoded> recoded_form(const Shard& shard, ItemRef item) const;
  void skip_ahead_if_behind(Now now);
  bool go_back_if_due(Now now);

  SharedState& shared_;
  const Shards& shards_;
  const Backlogs& backlogs_;
  Learners& learners_;
  std::size_t shard_ = 0;
  std::size_t pages_started_ = 0;

  // The page in hand.
  PageId page_ = kNoPage;
  TenantId tenant_ = kOtherKeys;
  Stamp opened_at_ = 0;
  std::vector<Copy> copies_;  // In the order of the page.
  std::size_t copies_done_ = 0;
  std::string copied_;
  std::string made_;
  bool has_compressible_values_ = false;  // By their looks.

  std::size_t fruitless_pages_ = 0;  // In a row.
  std::size_t pages_to_skip_ = 0;
  bool has_skipped_pages_ = false;
  Stamp caught_up_at_ = 0;
  bool must_go_back_ = false;
  Tick may_go_back_at_ = 0;
  DictionaryId retiring_ = kNoDictionary;
};

}  // namespace cuckood::store
