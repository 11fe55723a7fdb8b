#include "store/prefix_deleter.hpp"

#include <algorithm>

namespace cuckood::store {

struct PrefixDeleter::Job {
  std::string prefix;
  std::function<void()> done;
  std::atomic<bool> is_done{false};
};

PrefixDeleter::Ticket::~Ticket() {
  const std::scoped_lock lock{deleter_.mutex_};
  job_->done = nullptr;
}

bool PrefixDeleter::Ticket::is_done() const { return job_->is_done; }

std::unique_ptr<PrefixDeleter::Ticket> PrefixDeleter::start(std::string_view prefix,
                                                            std::function<void()> done) {
  if (shared_.flash && shared_.flash->deleted_prefixes().are_too_many()) return nullptr;
  auto job = std::make_shared<Job>();
  job->prefix = prefix;
  job->done = std::move(done);
  {
    const std::scoped_lock lock{mutex_};
    if (jobs_.size() == kMostInProgress) return nullptr;
    jobs_.push_back(job);
    in_progress_ = jobs_.size();
  }
  shared_.wakeup.signal();
  return std::make_unique<Ticket>(*this, std::move(job));
}

bool PrefixDeleter::step() {
  if (in_progress_ == 0) return false;
  if (!pass_) begin_pass();
  pass_->erase_step(prefixes_);
  if (pass_->done()) finish_pass();
  return true;
}

// The disk's rule comes first, or an item could come back from there to a shard already passed.
void PrefixDeleter::begin_pass() {
  {
    const std::scoped_lock lock{mutex_};
    for (const auto& job : jobs_) prefixes_.push_back(job->prefix);
  }
  jobs_in_pass_ = prefixes_.size();
  std::ranges::sort(prefixes_);
  const auto covers = [](const auto& kept, const auto& next) { return next.starts_with(kept); };
  prefixes_.erase(std::unique(prefixes_.begin(), prefixes_.end(), covers), prefixes_.end());
  for (const std::string& prefix : prefixes_) {
    if (shared_.flash) shared_.flash->deleted_prefixes().begin(prefix);
  }
  pass_.emplace(shards_);
}

void PrefixDeleter::finish_pass() {
  pass_.reset();
  for (const std::string& prefix : prefixes_) {
    if (shared_.flash) shared_.flash->deleted_prefixes().finish(prefix, shared_.flash->head());
  }
  prefixes_.clear();
  if (shared_.flash) shared_.flash->log().has_work.signal();  // A purge may be due.
  const std::scoped_lock lock{mutex_};
  in_progress_ = jobs_.size() - jobs_in_pass_;
  for (; jobs_in_pass_ != 0; --jobs_in_pass_, jobs_.pop_front()) {
    jobs_.front()->is_done = true;
    if (jobs_.front()->done) jobs_.front()->done();
  }
}

}  // namespace cuckood::store
