#pragma once

#include <list>
#include <mutex>

#include "store/scan.hpp"

namespace cuckood::store {

// Deletes items by the start of their keys, in the background. One pass over RAM serves all the
// prefixes that were waiting when it began, and leaves a rule for the disk. Thread-safe.
class PrefixDeleter {
  struct Job;

 public:
  static constexpr std::size_t kMostInProgress = 1024;

  // The deletion goes on even if this is destroyed.
  class Ticket {
   public:
    Ticket(PrefixDeleter& deleter, std::shared_ptr<Job> job)
        : deleter_{deleter}, job_{std::move(job)} {}
    ~Ticket();
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;

    // If so, no item with the prefix that was stored before start() can be found.
    [[nodiscard]] bool is_done() const;

   private:
    PrefixDeleter& deleter_;
    const std::shared_ptr<Job> job_;
  };

  PrefixDeleter(SharedState& shared, const Shards& shards) : shared_{shared}, shards_{shards} {}

  // The prefix has 1 to kMaxKeyBytes bytes. Returns null if it must be tried again later, since
  // too many are in progress or the disk has too many rules. `done` is
  // called from another thread, unless the ticket has gone.
  [[nodiscard]] std::unique_ptr<Ticket> start(std::string_view prefix, std::function<void()> done);

  // For one thread. Returns false if there was nothing to do.
  bool step();

  [[nodiscard]] std::size_t in_progress() const { return in_progress_; }

 private:
  void begin_pass();
  void finish_pass();

  SharedState& shared_;
  const Shards& shards_;

  std::optional<Scan> pass_;
  std::size_t jobs_in_pass_ = 0;       // They are the first.
  std::vector<std::string> prefixes_;  // Theirs in order, less those that start with another.

  std::atomic<std::size_t> in_progress_{0};
  std::mutex mutex_;  // Guards the jobs.
  std::list<std::shared_ptr<Job>> jobs_;
};

}  // namespace cuckood::store
