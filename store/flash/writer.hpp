#pragma once

#include <mutex>

#include "store/flash/tier.hpp"

namespace cuckood::store {

// Writes the log to the disk, and cleans it ahead of the writing. Thread-safe.
//
// While much of the disk is dead, it rescues the live records of the log's oldest fifth: it copies
// them to the end, oldest first. The log takes no new item that would overwrite one before its
// turn, so a slow disk cannot lose them. It does the same, however full the disk is, for the
// tenants that a DiskQuota owes room. And when the rules for deleted prefixes have piled up, it
// purges the records that they cover, so that the rules can go.
class DiskWriter {
 public:
  explicit DiskWriter(FlashTier& tier) : tier_{tier} {}

  // Does a write and a read, or waits for the thread that is doing so. Returns false if there was
  // nothing to do.
  bool step(Now now);

  // These are for a frozen tier. After the first, nothing is written until it thaws.
  void finish_writing();
  // Shows the oldest records that have not been shown, a few hundred kilobytes of them. Returns
  // false once all have been.
  using Location = FlashTier::Location;
  using Show = std::function<void(const Location&, const RecordStart&, const DiskBuffer&)>;
  bool show_next_records(const Show& show, Now now);

 private:
  // The part of the log that some work has yet to go through.
  struct Walk {
    std::uint64_t from = 0;
    std::uint64_t to = 0;
    std::optional<FlashTier::Oldest> listed;

    [[nodiscard]] bool is_over() const { return from >= to; }
  };

  bool clean(Now now);
  void begin_rescue_if_due();
  void begin_rescue_for_tenants_if_due();
  void begin_purge_if_due();
  // Drops the dead records of one read. If there is a `show`, it reads values too, and passes on
  // the live ones.
  void advance(Walk& walk, const Show& show, Now now);
  void clean_neighbours(FlashTier::Oldest& listed, const Show& show, Now now);
  void rescue(const Location& location, const RecordStart& start, Now now);

  FlashTier& tier_;
  std::atomic<std::uint32_t> steps_done_{0};

  std::mutex mutex_;  // Guards the rest.
  const DiskBuffer buffer_{FlashTier::kReadBufferBytes};
  Walk rescue_;
  bool rescues_all_ = false;
  std::uint64_t next_rescue_at_ = 0;  // A position of the log's end.
  Walk purge_;
  std::uint64_t rules_being_purged_ = 0;
  Walk showing_;
  std::uint32_t freezes_seen_ = 0;
};

}  // namespace cuckood::store
