// Copies a live server's items to another, in passes. A pass lists the source's keys, and then
// moves those whose CAS or expiry is new, and those that are no longer listed.
#include <fmt/format.h>

#include <deque>
#include <thread>
#include <unordered_map>

#include "client/cli/commands.hpp"
#include "client/cli/copy_mover.hpp"
#include "client/cli/meta.hpp"
#include "client/terminal/interrupt.hpp"
#include "client/terminal/progress_line.hpp"

namespace cuckood::cli {
namespace {

class Copier {
 public:
  explicit Copier(const Arguments& arguments)
      : arguments_{arguments},
        source_{arguments.nodes.front(), "source"},
        target_{arguments.nodes.back(), "target"} {}

  void run() {
    connect();
    mover_.compare_with_theirs = !adopt_earlier_copies();
    for (bool is_last = !arguments_.follows;; is_last = client::interrupted) {
      ++passes_;
      list_source();
      const std::size_t changes = to_move_.size();
      move_all();
      mover_.compare_with_theirs = false;  // What appears from now on is the clients'.
      if (is_last || passes_ == 1) report_losses();
      if (is_last) return;
      if (passes_ == 1) announce_following();
      rest(changes);
    }
  }

  // Returns whether all went well.
  bool sum_up() {
    progress_.clear();
    const ItemMover::Counts& counts = mover_.counts();
    auto keys = keys_by_state();
    const std::uint64_t failed = keys[State::kFailed];
    const std::uint64_t due = keys[State::kDue];
    std::cout << fmt::format("copied {}, expired {}, too large {}, failed {}, already there {}",
                             counts.copied, counts.expired, keys[State::kTooLarge], failed,
                             keys[State::kTheirs] + keys[State::kUnchanged]);
    if (arguments_.follows || counts.updated + counts.deleted != 0)
      std::cout << fmt::format(", updated {}, deleted {}", counts.updated, counts.deleted);
    if (due != 0) std::cout << ", not reached " << due;
    if (dropped_ != 0) std::cout << fmt::format(", dropped by the target {:.0f}", dropped_);
    std::cout << '\n' << std::flush;
    return failed + due + counts.unexplained == 0 && !has_disk_failed_;
  }

 private:
  using Clock = std::chrono::steady_clock;
  using State = CopiedKey::State;

  [[nodiscard]] std::map<State, std::uint64_t> keys_by_state() const {
    std::map<State, std::uint64_t> keys;
    for (const auto& [key, known] : known_) ++keys[known.state];
    return keys;
  }

  void say(const std::string& message) {
    progress_.clear();
    complain(kDone, message);
  }

  void connect() {
    for (CopySide* side : {&source_, &target_}) {
      side->connect();
      if (arguments_.follows && side->has_setting("cas_enabled", "no"))
        throw client::Failure{client::Status::kServerError,
                              side->name() + ": --follow needs CAS, which -C turns off"};
    }
    target_.queue("mg cuckoo-cli:probe u E1");  // memcached knows E from 1.6.27 on.
    if (target_.read().kind != client::Reply::Kind::kError &&
        !target_.has_setting("cas_enabled", "no"))
      mover_.marks.emplace(arguments_.nodes.front().address);
  }

  // Returns false if the target may have some that cannot be found.
  bool adopt_earlier_copies() {
    if (target_.was_empty()) return true;
    if (!mover_.marks || target_.has_setting("dump_enabled", "no")) return false;
    list(target_, [this](CopySide::Listed item) {
      if (CopyMarks::is_mark(item.key, item.cas))
        known_[std::move(item.key)] = {.target_cas = item.cas, .bytes = item.bytes};
    });
    return true;
  }

  void list(CopySide& side, const std::function<void(CopySide::Listed)>& note) {
    side.list(arguments_.prefix, [&](CopySide::Listed item) {
      note(std::move(item));
      return !is_called_off();
    });
    if (is_called_off()) throw std::runtime_error{"interrupted"};
  }

  // The whole list is taken before any item is moved, since memcached's table cannot grow
  // meanwhile.
  void list_source() {
    list(source_, std::bind_front(&Copier::note_listed, this));
    std::erase_if(known_, [this](const CopyEntry& entry) {
      const CopiedKey& known = entry.second;
      if (known.listed_in_pass == passes_) return false;
      const bool is_only_in_target = known.listed_in_pass == 0;
      if (is_only_in_target && known.target_cas)
        return !mover_.marks->is_of_this_source(*known.target_cas);
      return !known.target_cas && (known.state == State::kGone || known.state == State::kFailed);
    });
    // A listing can miss a key, so the source is asked before our copy is deleted.
    for (CopyEntry& entry : known_) {
      if (entry.second.listed_in_pass != passes_ && !is_left_to_clients(entry.second))
        make_due(entry);
    }
  }

  void note_listed(CopySide::Listed item) {
    CopyEntry& entry = *known_.try_emplace(std::move(item.key)).first;
    CopiedKey& known = entry.second;
    if (std::exchange(known.listed_in_pass, passes_) == passes_) return;
    // Rounding can move an expiry by a second from one list to the next.
    const bool is_touched = std::abs(item.expires_at - known.expires_at) > 1;
    if (item.cas == known.source_cas && known.state != State::kFailed &&
        (!is_touched || is_left_to_clients(known)))
      return;
    known.expires_at = item.expires_at;
    known.bytes = item.bytes;
    make_due(entry);
  }

  // Until the source has a new value for it.
  static bool is_left_to_clients(const CopiedKey& known) {
    return known.state == State::kTheirs || known.state == State::kRemoved;
  }

  void make_due(CopyEntry& entry) {
    entry.second.state = State::kDue;
    to_move_.push_back(&entry);
    if (to_move_.size() % 4096 == 0) show_progress();
  }

  [[nodiscard]] bool is_called_off() const { return client::interrupted && !arguments_.follows; }

  // Items that a slow disk hid are tried again, until none has come for as long as the timeout.
  void move_all() {
    constexpr std::size_t kItemsAtOnce = 1000;
    constexpr std::size_t kItemsAtOnceFromSlowDisk = 8;
    std::vector<CopyEntry*> unread = move_in_batches(kItemsAtOnce);
    for (auto progress_at = Clock::now();
         !unread.empty() && Clock::now() - progress_at < arguments_.nodes.front().timeout;) {
      std::this_thread::sleep_for(std::chrono::milliseconds{100});
      const std::size_t tried = unread.size();
      to_move_.assign(unread.begin(), unread.end());
      unread = move_in_batches(kItemsAtOnceFromSlowDisk);
      if (unread.size() < tried) progress_at = Clock::now();
    }
    for (CopyEntry* entry : unread) mover_.fail(*entry, "a disk did not give it in time");
  }

  // Returns the entries that could not be read.
  std::vector<CopyEntry*> move_in_batches(std::size_t items_at_once) {
    constexpr std::size_t kMostBytesAtOnce = 4 << 20;
    const std::size_t most_items =
        std::clamp<std::size_t>(arguments_.rate.value_or(SIZE_MAX) / 50, 1, items_at_once);
    std::vector<CopyEntry*> unread;
    while (!to_move_.empty()) {
      if (is_called_off()) throw std::runtime_error{"interrupted"};
      if (client::interrupted && !std::exchange(has_noted_interrupt_, true))
        say("finishing with a last pass; Ctrl-C again stops at once");
      const auto start = Clock::now();
      const std::size_t most_bytes = std::min(kMostBytesAtOnce, target_.await_room());
      std::vector<CopyEntry*> batch;
      for (std::size_t bytes = 0;
           !to_move_.empty() && batch.size() < most_items && bytes < most_bytes;
           to_move_.pop_front()) {
        bytes += to_move_.front()->second.bytes;
        batch.push_back(to_move_.front());
      }
      const ItemMover::Leftovers left = mover_.move(batch);
      to_move_.insert(to_move_.end(), left.again.begin(), left.again.end());
      unread.insert(unread.end(), left.unread.begin(), left.unread.end());
      show_progress();
      if (arguments_.rate)
        std::this_thread::sleep_until(
            start + client::Nanos{batch.size() * 1'000'000'000 / *arguments_.rate});
    }
    return unread;
  }

  std::size_t count_missing_copies() {
    constexpr std::size_t kKeysAtOnce = 1000;
    std::size_t missing = 0;
    for (auto entry = known_.begin(); entry != known_.end();) {
      std::vector<const CopiedKey*> asked;
      for (; entry != known_.end() && asked.size() < kKeysAtOnce; ++entry) {
        if (!entry->second.target_cas) continue;
        target_.queue(me_request(entry->first));
        asked.push_back(&entry->second);
      }
      for (const CopiedKey* known : asked) {
        const bool is_miss = target_.read().kind == client::Reply::Kind::kEnd;
        if (is_miss && !known->has_ended_by(std::time(nullptr) + 1)) ++missing;
      }
    }
    return missing;
  }

  void report_losses() {
    double dropped = target_.growth_of({"evictions", "extstore_objects_evicted"});
    // cuckood counts what its disk has lost up to a minute late. After the first pass, a copy that
    // is missing may as well have been deleted by a client.
    if (passes_ == 1 && target_.growth_of({"extstore_objects_written"}) != 0)
      dropped = std::max(dropped, static_cast<double>(count_missing_copies()));
    if (dropped > dropped_)
      say(fmt::format("the target is full, and dropped {:.0f} items meanwhile", dropped));
    dropped_ = std::max(dropped_, dropped);
    for (CopySide* side : {&source_, &target_}) {
      if (side->growth_of({"extstore_io_errors", "badcrc_from_extstore", "extstore_failed"}) == 0)
        continue;
      has_disk_failed_ = true;
      say(side->name() + " lost items to errors of its disk meanwhile");
    }
    if (const std::uint64_t items = mover_.counts().unexplained; items != 0)
      say(fmt::format(
          "{} items in the target differ from the source's, and it cannot tell whether a client or "
          "an earlier copy wrote them; if a copy did, flush the target and copy again",
          items));
  }

  void announce_following() {
    if (const std::uint64_t theirs = keys_by_state()[State::kTheirs]; theirs != 0)
      say(fmt::format("the target already had {} of the keys, whose changes are not followed",
                      theirs));
    say("the first pass is done; following changes until Ctrl-C");
  }

  // Listing costs the source time, so it gets a pause. Meanwhile a lost target would go unnoticed.
  void rest(std::size_t changes) {
    progress_.draw(
        fmt::format("pass {} had {} changes; Ctrl-C makes a last pass", passes_, changes));
    const auto until = Clock::now() + std::chrono::seconds{1};
    while (!client::interrupted && Clock::now() < until)
      std::this_thread::sleep_for(std::chrono::milliseconds{20});
    target_.queue("mn");
    target_.read();
  }

  void show_progress() {
    // A log needs far fewer lines than a terminal.
    if (Clock::now() - shown_at_ < std::chrono::milliseconds{progress_.is_visible ? 200 : 5000})
      return;
    shown_at_ = Clock::now();
    const std::string text =
        fmt::format("pass {}: {} copied, {} to go", passes_,
                    client::format_count(static_cast<double>(mover_.counts().copied)),
                    client::format_count(static_cast<double>(to_move_.size())));
    progress_.is_visible ? progress_.draw(text) : say(text);
  }

  const Arguments& arguments_;
  CopySide source_;
  CopySide target_;
  ItemMover mover_{source_, target_, std::bind_front(&Copier::say, this)};
  std::unordered_map<std::string, CopiedKey> known_;
  std::deque<CopyEntry*> to_move_;
  std::uint32_t passes_ = 0;
  double dropped_ = 0;  // By the target.
  bool has_disk_failed_ = false;
  bool has_noted_interrupt_ = false;
  client::ProgressLine progress_;
  Clock::time_point shown_at_ = Clock::now();
};

}  // namespace

ExitStatus run_copy(const Arguments& arguments) {
  client::catch_interrupts();
  Copier copier{arguments};
  try {
    copier.run();
  } catch (const std::runtime_error& error) {
    const auto* failure = dynamic_cast<const client::Failure*>(&error);
    if (failure != nullptr && failure->status == client::Status::kInvalidArgument) throw;
    copier.sum_up();
    return complain(kFailed, std::string{error.what()} +
                                 "; the copy is incomplete, and it is safe to run it again");
  }
  return copier.sum_up() ? kDone : kFailed;
}

}  // namespace cuckood::cli
