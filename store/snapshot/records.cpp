#include "store/snapshot/records.hpp"

namespace cuckood::store::snapshot {

Deadline deadline_of(Expiry expiry, Now now) {
  if (expiry.is_never()) return {};
  if (expiry.is_date()) return {Deadline::Kind::kUnixSeconds, expiry.date()};
  const std::int64_t ticks = std::int64_t{expiry.due_tick(now)} - now.tick;
  return {Deadline::Kind::kMillisecondsAfterSaving, ticks * kMillisecondsPerTick};
}

Record record_of(ItemView item, Now now) {
  const unsigned marks = item.recent_reads() | (item.marks().fetched ? Record::kFetched : 0) |
                         (item.marks().stale ? Record::kStale : 0) |
                         (item.encoding().is_compressed() ? Record::kCompressed : 0);
  return {.key_size = static_cast<std::uint8_t>(item.key().size()),
          .marks = static_cast<std::uint8_t>(marks),
          .value_size = static_cast<std::uint32_t>(item.stored_size()),
          .flags = item.flags(),
          .cas = item.cas(),
          .expiry = deadline_of(item.expiry(), now)};
}

std::int64_t checked_time(std::int64_t time) {
  // Far past any real time, and so far below the type's limit that sums cannot overflow.
  constexpr std::int64_t kLatestTime = std::int64_t{1} << 56;
  if (time < -kLatestTime || time > kLatestTime) throw Unusable{"is damaged"};
  return time;
}

Expiry expiry_of(Deadline deadline, Tick tick, std::int64_t ms_before) {
  switch (deadline.kind) {
    case Deadline::Kind::kNever:
      return Expiry::never();
    case Deadline::Kind::kUnixSeconds:
      return Expiry::on_date(checked_time(deadline.time));
    case Deadline::Kind::kMillisecondsAfterSaving: {
      const std::int64_t left = std::max<std::int64_t>(checked_time(deadline.time) - ms_before, 0);
      return Expiry::at_tick(tick + nearest_ticks(left));
    }
  }
  throw Unusable{"is damaged"};
}

Encoding checked_encoding(std::uint32_t bits, const Record& record) {
  const Encoding encoding{bits};
  if (bits != Encoding{encoding.plain_size(), encoding.dictionary()}.bits() ||
      encoding.plain_size() <= record.value_size + sizeof encoding) {
    throw Unusable{"is damaged"};
  }
  return encoding;
}

SavedItem item_of(const Record& record, Expiry expiry, Tick accessed_at) {
  if (record.key_size == 0 || record.key_size > kMaxKeyBytes) throw Unusable{"is damaged"};
  SavedItem item{{.cas = record.cas, .expiry = expiry, .key_size = record.key_size}, record.flags};
  item.header.set_accessed_at(accessed_at);
  item.header.fetched = (record.marks & Record::kFetched) != 0;
  item.header.stale = (record.marks & Record::kStale) != 0;
  return item;
}

}  // namespace cuckood::store::snapshot
