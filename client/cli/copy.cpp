// Copies a live server's items to another, in passes.
//
// A pass lists the source's keys, and then moves those whose CAS or expiry is new. The first write
// of a key is an add, and each later one names the CAS that the last one gave. So an item that
// anybody else has written in the target is never replaced or deleted.
#include <fmt/format.h>

#include <deque>
#include <thread>
#include <unordered_map>

#include "client/cli/commands.hpp"
#include "client/cli/statistics.hpp"
#include "client/library/connection.hpp"
#include "client/terminal/interrupt.hpp"
#include "client/terminal/progress_line.hpp"

namespace cuckood::cli {
namespace {

// It is never connected again, since a server that has restarted has other items and CAS values.
class CopySide {
 public:
  CopySide(const Node& node, std::string_view role)
      : name_{fmt::format("the {} {}", role, client::escape(node.address))},
        server_{node.address, node.timeout, node.security} {}

  // Returns exchange(Connection&). Its failures are given this side's name.
  template <class Exchange>
  auto use(Exchange exchange) try {
    server_.restart_timeout();
    return exchange(server_);
  } catch (const client::Failure& failure) {
    throw client::Failure{failure.status, name_ + ": " + failure.what()};
  }
  void queue(const auto&... parts) { server_.queue(parts...); }
  client::Reply read() {
    return use([](client::detail::Connection& server) { return server.read(); });
  }

 private:
  const std::string name_;
  client::detail::Connection server_;
};

class Copier {
 public:
  explicit Copier(const Arguments& arguments)
      : arguments_{arguments},
        source_{arguments.nodes.front(), "source"},
        target_{arguments.nodes.back(), "target"} {}

  void run() {
    check_settings();
    for (bool is_last = !arguments_.follows;; is_last = client::interrupted) {
      ++passes_;
      list_source();
      const std::size_t changes = to_move_.size();
      move_all();
      if (is_last) return warn_of_evictions();
      if (passes_ == 1) announce_following();
      rest(changes);
    }
  }

  // Returns whether all went well.
  bool sum_up() {
    progress_.clear();
    std::array<std::uint64_t, 5> counts{};
    for (const auto& [key, known] : known_) ++counts[static_cast<std::size_t>(known.state)];
    const auto count = [&](State state) { return counts[static_cast<std::size_t>(state)]; };
    std::cout << fmt::format("copied {}, expired {}, too large {}, failed {}, already there {}",
                             copied_, expired_, count(State::kTooLarge), count(State::kFailed),
                             count(State::kTheirs));
    if (arguments_.follows)
      std::cout << fmt::format(", updated {}, deleted {}", updated_, deleted_);
    if (count(State::kDue) != 0) std::cout << ", not reached " << count(State::kDue);
    std::cout << '\n' << std::flush;
    return count(State::kFailed) + count(State::kDue) == 0;
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Kind = client::Reply::Kind;

  enum class State : std::uint8_t { kDue, kCopied, kTheirs, kTooLarge, kFailed };
  struct Known {
    std::uint64_t source_cas = 0;
    std::optional<std::uint64_t> target_cas;  // Of our last write, while it may be there.
    std::int64_t expires_at = 0;              // As listed.
    std::time_t our_copy_ends_at = 0;         // By this machine's clock. 0 for never.
    std::uint32_t bytes = 0;
    std::uint32_t listed_in_pass = 0;
    State state = State::kDue;
  };
  using Entry = std::pair<const std::string, Known>;
  struct Sent {
    Entry* entry;
    bool is_deletion;
  };

  template <class Number>
  static Number number_in(std::string_view line, std::string_view start) {
    return client::to_number<Number>(client::field_of(line, start)).value_or(0);
  }

  void say(const std::string& message) {
    progress_.clear();
    complain(kDone, message);
  }

  void announce_following() {
    const auto is_theirs = [](const Entry& entry) { return entry.second.state == State::kTheirs; };
    if (const auto theirs = std::ranges::count_if(known_, is_theirs); theirs != 0)
      say(fmt::format("the target already had {} of the keys, whose changes are not followed",
                      theirs));
    warn_of_evictions();
    say("the first pass is done; following changes until Ctrl-C");
  }

  double target_evictions() {
    return target_.use([](client::detail::Connection& server) {
      return figure(server.stats(""), "evictions").value_or(0);
    });
  }

  void warn_of_evictions() {
    const double before = std::exchange(evictions_, target_evictions());
    if (evictions_ > before)
      say(fmt::format("the target is full, and evicted {:.0f} items meanwhile",
                      evictions_ - before));
  }

  void check_settings() {
    evictions_ = target_evictions();
    for (CopySide* side : {&source_, &target_}) {
      side->use([&](client::detail::Connection& server) {
        Statistics settings = server.stats("settings");
        if (side == &target_) {
          largest_item_ = figure(settings, "item_size_max").value_or(HUGE_VAL);
          target_may_refuse_ = settings["evictions"] == "off";
        }
        if (arguments_.follows && settings["cas_enabled"] == "no")
          throw client::Failure{client::Status::kServerError,
                                "--follow needs CAS, which -C turns off"};
      });
    }
  }

  // The whole list is taken before any item is moved, since memcached's table cannot grow
  // meanwhile.
  void list_source() {
    const auto note = [this](std::string_view line) {
      std::string key = client::percent_decode(client::field_of(line, "key="));
      if (!key.starts_with(arguments_.prefix)) return true;
      const auto [entry, is_new] = known_.try_emplace(std::move(key));
      Known& known = entry->second;
      if (std::exchange(known.listed_in_pass, passes_) == passes_) return true;
      // Rounding can move an expiry by a second from one list to the next.
      const auto expires_at = number_in<std::int64_t>(line, "exp=");
      if (is_new || known.state == State::kFailed || std::abs(expires_at - known.expires_at) > 1 ||
          number_in<std::uint64_t>(line, "cas=") != known.source_cas) {
        known.expires_at = expires_at;
        known.bytes = number_in<std::uint32_t>(line, "size=");
        known.state = State::kDue;
        to_move_.push_back(&*entry);
        if (to_move_.size() % 4096 == 0) show_progress();
      }
      return !is_called_off();
    };
    source_.use([&](client::detail::Connection& server) { dump_when_free(server, note); });
    if (is_called_off()) throw std::runtime_error{"interrupted"};

    // A key that was not listed is asked for all the same, before it is deleted.
    std::erase_if(known_, [this, now = std::time(nullptr)](const Entry& entry) {
      const Known& known = entry.second;
      // Our copy expires by itself, unless a client has touched it to keep it.
      const bool has_run_out = known.our_copy_ends_at != 0 && known.our_copy_ends_at <= now + 1;
      return known.listed_in_pass != passes_ && (!known.target_cas || has_run_out);
    });
    for (Entry& entry : known_) {
      if (entry.second.listed_in_pass != passes_) to_move_.push_back(&entry);
    }
  }

  // memcached has one crawler, which may be at other work. By "hash" it misses no item that moves.
  static void dump_when_free(client::detail::Connection& server,
                             const std::function<bool(std::string_view)>& visit) {
    for (const auto give_up_at = Clock::now() + std::chrono::minutes{2};;) {
      try {
        server.restart_timeout();
        return server.dump("hash", visit);
      } catch (const client::Failure& failure) {
        const std::string_view why = failure.what();
        const bool is_busy = why.find("BUSY") != why.npos || why.find("try again") != why.npos;
        if (!is_busy || Clock::now() > give_up_at) throw;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds{100});
    }
  }

  [[nodiscard]] bool is_called_off() const { return client::interrupted && !arguments_.follows; }

  void move_all() {
    constexpr std::size_t kMostBytesAtOnce = 4 << 20;
    const std::size_t most_items =
        std::clamp<std::size_t>(arguments_.rate.value_or(SIZE_MAX) / 50, 1, 1000);
    while (!to_move_.empty()) {
      if (is_called_off()) throw std::runtime_error{"interrupted"};
      if (client::interrupted && !std::exchange(has_noted_interrupt_, true))
        say("finishing with a last pass; Ctrl-C again stops at once");
      const auto start = Clock::now();
      std::vector<Entry*> batch;
      for (std::size_t bytes = 0;
           !to_move_.empty() && batch.size() < most_items && bytes < kMostBytesAtOnce;
           to_move_.pop_front()) {
        bytes += to_move_.front()->second.bytes;
        if (ask_source_for(*to_move_.front())) batch.push_back(to_move_.front());
      }
      if (target_may_refuse_) find_theirs(batch);
      std::vector<Sent> sent;
      for (Entry* entry : batch) pass_on(*entry, source_.read(), sent);
      for (const Sent& each : sent) settle(each, target_.read());
      show_progress();
      if (arguments_.rate)
        std::this_thread::sleep_until(
            start + client::Nanos{batch.size() * 1'000'000'000 / *arguments_.rate});
    }
  }

  bool ask_source_for(Entry& entry) try {
    const auto [word, base64] = client::MetaKey{entry.first};
    source_.queue("mg ", word, base64, " v f t c u");
    return true;
  } catch (const client::Failure& unspeakable) {
    fail(entry, fmt::format("{}, and is too long for base64", unspeakable.what()));
    return false;
  }

  // When memcached has no memory for a write, it drops its own item, whatever the write's
  // condition.
  void find_theirs(const std::vector<Entry*>& batch) {
    for (const Entry* entry : batch) {
      const auto [word, base64] = client::MetaKey{entry->first};
      target_.queue("me ", word, base64);
    }
    for (Entry* entry : batch) {
      const std::string_view line = target_.read().line;
      if (!line.starts_with("ME ")) continue;
      const std::string_view after_key = line.substr(std::min(line.find(' ', 3), line.size()));
      if (number_in<std::uint64_t>(after_key, "cas=") == entry->second.target_cas) continue;
      entry->second.target_cas.reset();
      entry->second.state = State::kTheirs;
    }
  }

  void pass_on(Entry& entry, const client::Reply& reply, std::vector<Sent>& sent) {
    // memcached would drop the target's own item for the key if it were sent one that is too large.
    constexpr std::size_t kOverheadBytes = 59;
    Known& known = entry.second;
    if (reply.kind == Kind::kError)
      return fail(entry, "the source answered " + client::quote(reply.line));
    if (reply.kind != Kind::kValue && reply.kind != Kind::kEnd)
      throw client::unexpected_reply(reply.line);

    const auto [word, base64] = client::MetaKey{entry.first};
    const auto flags = number_in<std::uint32_t>(reply.line, "f");
    const auto seconds_left = number_in<std::int64_t>(reply.line, "t");
    known.source_cas = number_in<std::uint64_t>(reply.line, "c");
    if (known.state == State::kTheirs) return;
    const auto has = [&](std::string_view mark) {
      return reply.line.find(mark) != std::string_view::npos;
    };
    // An item that has been invalidated, or that only stands for one that a client is computing.
    const bool is_gone = seconds_left == 0 || has(" X") || (has(" Z") && reply.data.empty());
    const std::size_t bytes =
        entry.first.size() + reply.data.size() + kOverheadBytes + (flags != 0 ? 4 : 0);
    if (is_gone || static_cast<double>(bytes) > largest_item_) {
      known.state = is_gone ? State::kCopied : State::kTooLarge;
      if (!known.target_cas) {
        expired_ += is_gone ? 1 : 0;
        return;
      }
      target_.queue("md ", word, base64, " C", *std::exchange(known.target_cas, std::nullopt));
      return sent.push_back({&entry, true});
    }
    const std::chrono::seconds ttl{std::clamp<std::int64_t>(seconds_left, 0, latest_ttl())};
    known.our_copy_ends_at = ttl.count() == 0 ? 0 : std::time(nullptr) + ttl.count();
    target_.queue(
        "ms ", word, " ", reply.data.size(), base64, " c F", flags, " T", client::to_exptime(ttl),
        known.target_cas ? " C" + std::to_string(*known.target_cas) : " ME", "\r\n", reply.data);
    sent.push_back({&entry, false});
  }

  static std::int64_t latest_ttl() { return INT32_MAX - 2 - std::time(nullptr); }

  void settle(const Sent& sent, const client::Reply& reply) {
    Known& known = sent.entry->second;
    if (reply.kind == Kind::kError)
      return fail(*sent.entry, "the target answered " + client::quote(reply.line));
    const client::Status status = client::outcome_of(reply).status;
    if (sent.is_deletion) {
      deleted_ += status == client::Status::kOk ? 1 : 0;
    } else if (status == client::Status::kOk) {
      ++(known.target_cas ? updated_ : copied_);
      known.target_cas = number_in<std::uint64_t>(reply.line, "c");
      known.state = State::kCopied;
    } else if (std::exchange(known.target_cas, std::nullopt) &&
               status == client::Status::kNotFound) {
      to_move_.push_back(sent.entry);  // Ours has gone, so this is a first write again.
    } else {
      known.state = State::kTheirs;
    }
  }

  void fail(Entry& entry, const std::string& why) {
    constexpr unsigned kMostComplaints = 10;
    entry.second.state = State::kFailed;
    if (complaints_++ < kMostComplaints)
      say("cannot copy " + client::quote(entry.first) + ": " + why);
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
    const std::string text = fmt::format(
        "pass {}: {} copied, {} to go", passes_, client::format_count(static_cast<double>(copied_)),
        client::format_count(static_cast<double>(to_move_.size())));
    progress_.is_visible ? progress_.draw(text) : say(text);
  }

  const Arguments& arguments_;
  CopySide source_;
  CopySide target_;
  double largest_item_ = 0;
  double evictions_ = 0;  // The target's.
  bool target_may_refuse_ = false;
  bool has_noted_interrupt_ = false;
  std::unordered_map<std::string, Known> known_;
  std::deque<Entry*> to_move_;
  std::uint32_t passes_ = 0;
  std::uint64_t copied_ = 0;
  std::uint64_t updated_ = 0;
  std::uint64_t deleted_ = 0;
  std::uint64_t expired_ = 0;
  std::uint64_t complaints_ = 0;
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
    return complain(kFailed,
                    std::string{error.what()} +
                        "; it is safe to run the copy again, but it will only add what is missing");
  }
  return copier.sum_up() ? kDone : kFailed;
}

}  // namespace cuckood::cli
