#include "store/compression/page_compressor.hpp"

#include <algorithm>

#include "store/base/random.hpp"

namespace cuckood::store {
namespace {

constexpr std::size_t kBytesPerStep = 4 * 1024;
constexpr std::size_t kPagesPassedPerStep = 64;
constexpr std::size_t kWorthRepacking = kPageBytes / 16;
// Values can grow when their dictionary is retired. Those that pass this wait for another round.
constexpr std::size_t kMaxMadeBytes = 3 * kPageBytes;

// After so many pages in a row that did not shrink, more and more are skipped between tries.
constexpr std::size_t kFruitlessPagesBeforeSkipping = 16;
constexpr std::size_t kMostPagesSkipped = 63;
// Going back reads every page's record. At this pace that takes under a hundredth of the time.
constexpr std::size_t kPagesGoneOverPerTick = 16 * 1024;

}  // namespace

PageCompressor::Span PageCompressor::Span::append(std::string& buffer, SplitBytes bytes) {
  const Span span{static_cast<std::uint32_t>(buffer.size()),
                  static_cast<std::uint32_t>(bytes.size())};
  buffer.append(bytes.first).append(bytes.second);
  return span;
}

bool PageCompressor::step(Now now) {
  if (!is_amid_page()) {
    if (learners_.only() != nullptr && !learners_.only()->has_use_for_values()) return false;
    skip_ahead_if_behind(now);
    return start_page() || go_back_if_due(now);
  }
  for (std::size_t bytes = 0; bytes < kBytesPerStep && copies_done_ < copies_.size();) {
    bytes += compress(copies_[copies_done_++]);
  }
  if (copies_done_ == copies_.size()) finish_page(now);
  return true;
}

bool PageCompressor::start_page() {
  for (std::size_t tries = 0; tries < shards_.size(); ++tries) {
    shard_ = (shard_ + 1) % shards_.size();
    if (!backlogs_[shard_].has_pages) continue;
    // So that nothing is allocated under the lock.
    copies_.reserve(kPageBytes / kLeastBytesToCompress);
    copied_.reserve(2 * kPageBytes);
    const ReclaimLock lock{*shards_[shard_]};
    // Each queue has its turn at being first, in every shard.
    const std::size_t first = Random{++pages_started_}.next();
    const std::vector<Queue>& queues = lock.shard.log.queues();
    for (std::size_t turn = 0; turn < queues.size(); ++turn) {
      if (start_page_in(lock.shard, queues[(first + turn) % queues.size()])) break;
    }
    return true;
  }
  return false;
}

bool PageCompressor::start_page_in(Shard& shard, Queue queue) {
  for (std::size_t passed = 0; passed < kPagesPassedPerStep; ++passed) {
    const PageId id = shard.log.next_page_to_recode(queue);
    if (id == kNoPage) break;
    Page& page = shared_.pool[id];
    if (page.is_being_evicted || (!page.is_worth_recoding && retiring_ == kNoDictionary)) continue;
    if (pages_to_skip_ != 0 && retiring_ == kNoDictionary) {
      --pages_to_skip_;
      has_skipped_pages_ = true;
      learners_.of(queue.tenant()).pass_over(kPageBytes);
      continue;
    }
    copy_values(shard, id);
    page.is_worth_recoding = false;
    if (copies_.empty()) continue;
    page_ = id;
    tenant_ = queue.tenant();
    opened_at_ = page.opened_at;
    return true;
  }
  return false;
}

void PageCompressor::copy_values(const Shard& shard, PageId id) {
  copies_.clear();
  copied_.clear();
  made_.clear();
  copies_done_ = 0;
  has_compressible_values_ = false;
  const Page& page = shared_.pool[id];
  shard.log.for_each_item(id, page.begin, [&](ItemRef ref) {
    const Item& item = shard.log[ref];
    if ((item.is_small_and_plain() && page.is_worth_recoding) ||
        (retiring_ != kNoDictionary && item.encoding().dictionary() == retiring_)) {
      copies_.push_back({ref, item.encoding(), Span::append(copied_, shard.log.tail(ref))});
    }
    return true;
  });
}

std::size_t PageCompressor::compress(Copy& copy) {
  std::string_view value = copy.bytes.of(copied_);
  std::array<char, kPageBytes> expanded;
  Learner::Compressed made;
  if (copy.encoding.is_compressed()) {
    const std::span plain{expanded.data(), copy.encoding.plain_size()};
    shared_.dictionaries.expand({value}, copy.encoding.dictionary(), plain);
    value = {plain.data(), plain.size()};
    made = learners_.of(tenant_).compress(value);
    if (made.bytes.empty()) made.bytes = value;
  } else if (looks_random(value)) {
    return kLeastBytesToCompress;
  } else {
    has_compressible_values_ = true;
    made = learners_.of(tenant_).compress_and_learn(value);
  }
  if (made_.size() + made.bytes.size() <= kMaxMadeBytes) {
    copy.new_encoding = made.encoding;
    copy.new_bytes = Span::append(made_, {made.bytes});
  }
  return value.size();
}

std::optional<Recoded> PageCompressor::recoded_form(const Shard& shard, ItemRef item) const {
  const auto copy = std::ranges::lower_bound(copies_, item, {}, &Copy::item);
  if (copy == copies_.end() || copy->item != item || copy->new_bytes.size == 0) return std::nullopt;
  // It may have been overwritten in place.
  if (!shard.log.tail(item).equals(copy->bytes.of(copied_))) return std::nullopt;
  return Recoded{copy->new_encoding, copy->new_bytes.of(made_)};
}

void PageCompressor::finish_page(Now now) {
  const PageId id = std::exchange(page_, kNoPage);
  std::size_t saved = 0;
  bool retires = false;
  for (const Copy& copy : copies_) {
    if (copy.new_bytes.size == 0) continue;
    retires |= copy.encoding.is_compressed();
    if (!copy.encoding.is_compressed())
      saved += copy.bytes.size - copy.new_bytes.size - sizeof(Encoding);
  }
  const Learner& learner = learners_.of(tenant_);
  const bool is_for_later = learner.is_waiting() && has_compressible_values_;
  const bool has_paid = saved >= kWorthRepacking;
  pace_by_outcome(has_paid || (has_compressible_values_ && learner.is_learning()));
  const bool may_grow = shared_.config.evicts || shared_.pool.spare_pages() > 0;
  if (!is_for_later && !has_paid && !(retires && may_grow)) return;

  const ReclaimLock lock{*shards_[shard_]};
  Page& page = shared_.pool[id];
  if (!lock.shard.log.holds(id) || page.opened_at != opened_at_ || page.is_being_evicted) return;
  if (is_for_later) {
    page.is_worth_recoding = must_go_back_ = true;
  } else {
    const Stamp before = shared_.pool.stamp();
    repack(lock.shard, id, now, [&](ItemRef item) { return recoded_form(lock.shard, item); });
    caught_up_at_ += shared_.pool.stamp() - before;  // These pages are no new work.
  }
}

void PageCompressor::pace_by_outcome(bool has_paid) {
  fruitless_pages_ = has_paid ? 0 : fruitless_pages_ + 1;
  if (fruitless_pages_ > kFruitlessPagesBeforeSkipping) {
    pages_to_skip_ = std::min(fruitless_pages_ - kFruitlessPagesBeforeSkipping, kMostPagesSkipped);
  }
  if (has_paid) must_go_back_ |= std::exchange(has_skipped_pages_, false);
}

// If it cannot do all, its time is best spent on the newest items, which will stay longest.
void PageCompressor::skip_ahead_if_behind(Now now) {
  const Stamp stamp = shared_.pool.stamp();
  if (is_all_waiting()) caught_up_at_ = stamp;
  if (stamp - caught_up_at_ <= shared_.pool.limit_pages() / 8) return;
  for (const auto& shard : shards_) ReclaimLock{*shard}.shard.log.recode_from_the_end();
  caught_up_at_ = stamp;
  must_go_back_ = true;
  may_go_back_at_ = now.tick + 2;
}

// For when it has caught up with the writers.
bool PageCompressor::go_back_if_due(Now now) {
  caught_up_at_ = shared_.pool.stamp();
  if (is_all_waiting()) return false;
  if (!must_go_back_) retiring_ = kNoDictionary;
  if (!must_go_back_ || now.tick < may_go_back_at_) return false;
  must_go_back_ = false;
  may_go_back_at_ =
      now.tick + 1 + static_cast<Tick>(shared_.pool.used_pages() / kPagesGoneOverPerTick);
  for (const auto& shard : shards_) ReclaimLock{*shard}.shard.log.recode_from_the_start();
  return true;
}

void PageCompressor::retire(DictionaryId dictionary) {
  retiring_ = dictionary;
  must_go_back_ |= dictionary != kNoDictionary;
}

std::size_t PageCompressor::memory_bytes() const {
  return copies_.capacity() * sizeof(Copy) + copied_.capacity() + made_.capacity();
}

}  // namespace cuckood::store
