#include <algorithm>

#include "store/snapshot/restorer.hpp"
#include "store/snapshot/snapshot.hpp"
#include "store/values/page_buffer.hpp"

namespace cuckood::store::snapshot {
namespace {

class Loader {
 public:
  Loader(Engine& engine, SavedTier* tier, std::size_t threads)
      : engine_{engine}, tier_{tier}, now_{engine.now()}, restorer_{engine, now_, threads} {}

  Loaded load(const Source& source) {
    const Reclaimer::MayWaitForTier so_that_what_does_not_fit_goes_there;
    try {
      BlockReader in{source};
      begin(in.read_plain<Header>());
      if (in.version() >= kExtendedVersion) read_dictionaries(in);
      while (!in.at_end()) read_group(in);
    } catch (const Unusable& fault) {
      loaded_.fault = fault.what();
    } catch (const Undecodable&) {
      loaded_.fault = "is damaged";
    }
    restorer_.finish();
    engine_.expect_items(0, 0);
    engine_.set_loading(Engine::Loading::kNothing);
    engine_.reset_counts();
    return loaded_;
  }

 private:
  void begin(const Header& header) {
    engine_.skip_cas_past(header.highest_cas);
    // A clock that has gone back says nothing about how long we were down.
    const std::int64_t now_ms = engine_.clock().unix_ms_at(now_.tick);
    downtime_ms_ = std::max(now_ms - checked_time(header.saved_at_unix_ms), std::int64_t{0});
    const Expiry flush = expiry_of(header.flush, now_.tick, downtime_ms_);
    is_flushed_ = flush.has_passed(now_);
    if (!is_flushed_ && !flush.is_never()) engine_.flush_at(flush);
  }

  void read_dictionaries(BlockReader& in) {
    DictionaryHead head;
    while ((head = in.read_plain<DictionaryHead>()).id != kNoDictionary) {
      if (head.size > Dictionary::kMaxBytes) throw Unusable{"is damaged"};
      std::string bytes(head.size, '\0');
      in.read(bytes);
      dictionaries_.set(head.id, std::make_unique<Dictionary>(std::move(bytes)));
    }
    engine_.set_loading(Engine::Loading::kNewItems);  // Which has the limit pay for them.
    if (head.size == 0) return;
    if (head.size != DictionaryHead::kDiskFollows) throw Unusable{"is damaged"};
    read_disk_index(in);
  }

  [[nodiscard]] static KeySet read_keys(BlockReader& in, std::size_t size) {
    const bool is_set = size == DeletedPrefix::kKeySet && in.version() > kExtendedVersion;
    if (is_set) size = in.read_plain<std::uint32_t>();
    if (size > (is_set ? kMaxBlockBytes : kMaxKeyBytes)) throw Unusable{"is damaged"};
    std::string bytes(size, '\0');
    in.read(bytes);
    const std::optional<KeySet> keys = is_set ? KeySet::decode(bytes) : KeySet{bytes};
    if (!keys) throw Unusable{"is damaged"};
    return *keys;
  }

  void read_disk_index(BlockReader& in) {
    const auto closed = in.read_plain<ClosedDisk>();
    const bool is_usable =
        tier_ != nullptr && tier_->reopen(closed, nearest_ticks(downtime_ms_), now_);
    loaded_.lost_disk = !is_usable;
    for (DeletedPrefix rule; (rule = in.read_plain<DeletedPrefix>()).size != 0;) {
      const KeySet keys = read_keys(in, rule.size);
      if (is_usable) tier_->restore_rule(keys, rule.position);
    }
    const auto next = [&]() -> std::optional<DiskEntry> {
      const auto entry = in.read_plain<DiskEntry>();
      if (entry == DiskEntry{}) return std::nullopt;
      if (is_usable) ++loaded_.read;
      return entry;
    };
    if (is_usable && !is_flushed_) {
      loaded_.expired = tier_->restore(next, now_);
    } else {
      while (next()) loaded_.expired = loaded_.read;
    }
  }

  [[nodiscard]] Encoding read_encoding(BlockReader& in, const Record& record) const {
    if (in.version() < kExtendedVersion || (record.marks & Record::kCompressed) == 0) return {};
    const Encoding encoding = checked_encoding(in.read_plain<std::uint32_t>(), record);
    const DictionaryId id = encoding.dictionary();
    if (id != kNoDictionary && dictionaries_[id] == nullptr) throw Unusable{"is damaged"};
    return encoding;
  }

  // If the main queue has no room for all of a proven group, the oldest go on trial. Later items
  // push them out from there, and so never push out a more useful group.
  void read_group(BlockReader& in) {
    constexpr std::uint64_t kOverheadBytes = sizeof(Item) + kIndexBytesPerItem;
    const auto group = in.read_plain<Group>();
    const SavedBytes saved = in.version() >= kExtendedVersion ? in.read_plain<SavedBytes>() : 0;
    const bool is_proven = group.is_proven != 0;
    restorer_.finish();
    engine_.set_loading(is_proven ? Engine::Loading::kProvenItems : Engine::Loading::kNewItems);
    const std::uint64_t needed =
        group.bytes - (expands_ ? 0 : saved) + group.items * kOverheadBytes;
    const std::uint64_t granted = is_proven ? std::min(needed, main_room_) : 0;
    main_room_ -= granted;
    engine_.expect_items(items_so_far_ += group.items, bytes_so_far_ += needed);
    for (std::uint64_t item = 0, passed = 0; item < group.items; ++item) {
      const auto record = in.read_plain<Record>();
      const Encoding encoding = read_encoding(in, record);
      const auto reads = static_cast<std::uint8_t>(record.marks & Record::kFrequencyMask);
      std::optional<Placement> place;
      if (is_proven) {
        place =
            passed < needed - granted ? Placement{Stage::kTrial} : Placement{Stage::kMain, reads};
      }
      read_item(in, record, encoding, place);
      passed += kOverheadBytes + record.key_size +
                (expands_ && encoding.is_compressed() ? encoding.plain_size() : record.value_size);
    }
  }

  void read_item(BlockReader& in, const Record& record, Encoding encoding,
                 std::optional<Placement> place) {
    SavedItem item = item_of(record, expiry_of(record.expiry, now_.tick, downtime_ms_), now_.tick);
    item.encoding = encoding;
    item.place = place;
    key_.resize(record.key_size);
    in.read(key_);

    const bool has_expired = is_flushed_ || Expiry{item.header.expiry}.has_passed(now_);
    if (record.value_size >= kPageBytes || encoding.is_in_blocks()) {
      load_large_value(in, item, record.value_size, !has_expired);
    } else {
      small_value_.resize(record.value_size);
      in.read(small_value_);
      if (expands_ && encoding.is_compressed()) expand_small_value(item);
      if (!has_expired) restorer_.add(item, key_, small_value_);
    }
    ++loaded_.read;
    if (has_expired) ++loaded_.expired;
  }

  void expand_small_value(SavedItem& item) {
    const Encoding encoding = std::exchange(item.encoding, {});
    expanded_.resize(encoding.plain_size());
    dictionaries_.expand({small_value_}, encoding.dictionary(), expanded_);
    small_value_.swap(expanded_);
  }

  // It joins no batch, since its pages would take room from stored items while it waited.
  void load_large_value(BlockReader& in, SavedItem& item, std::size_t size, bool is_wanted) {
    restorer_.finish();
    PageBuffer buffer{engine_};
    const std::size_t plain_size = std::max(size, item.encoding.plain_size());
    is_wanted = is_wanted && plain_size <= engine_.limit_bytes() / 2;
    for (std::size_t left = size; left != 0;) {
      const std::string_view some = in.read_some(left);
      is_wanted = is_wanted && buffer.try_append(some);
      left -= some.size();
    }
    if (!is_wanted) return;
    Value value = buffer.take_value();
    PageBuffer plain{engine_};
    if (expands_ && std::exchange(item.encoding, {}).is_compressed()) {
      if (!plain.try_reserve(plain_size)) return;
      BlockExpander blocks{dictionaries_, value.chain, value.tail, plain_size};
      blocks.for_each_block([&](std::string_view block) { plain.append(block); });
      value = plain.take_value();
    }
    restorer_.store_now(item, engine_.key(key_), std::move(value));
  }

  Engine& engine_;
  SavedTier* const tier_;
  const Now now_;
  const bool expands_ = engine_.shared().recoder == nullptr;
  Dictionaries own_dictionaries_;  // For that.
  Dictionaries& dictionaries_ = expands_ ? own_dictionaries_ : engine_.shared().dictionaries;
  std::string expanded_;
  std::int64_t downtime_ms_ = 0;
  bool is_flushed_ = false;
  std::uint64_t items_so_far_ = 0;  // With all of the present group.
  std::uint64_t bytes_so_far_ = 0;
  std::uint64_t main_room_ = static_cast<std::uint64_t>(
      static_cast<double>(engine_.config().memory_bytes) * (1 - kS3FifoRule.new_share));
  std::string key_;
  std::string small_value_;
  Restorer restorer_;
  Loaded loaded_;
};

}  // namespace

Loaded load(Engine& engine, SavedTier* tier, const Source& source, std::size_t threads) {
  // The others would not wait for a disk.
  return Loader{engine, tier, tier != nullptr ? 1 : threads}.load(source);
}

}  // namespace cuckood::store::snapshot
