#include "client/bench/driver.hpp"

#include <utility>

#include "client/library/text.hpp"

namespace cuckood::bench {
namespace {

using client::Reply;
using Kind = Reply::Kind;

// A connection gets no further request while this much of its output is unsent.
constexpr std::size_t kMaxUnsentBytes = 4 << 20;
// A generator that is behind still stops to read replies after this many bursts.
constexpr int kMaxBurstsAtOnce = 4096;
// Requests to a node that is down fail at once, and every key might be that node's.
constexpr std::uint32_t kMostFailedAtOnce = 1024;

}  // namespace

Driver::Driver(const Workload& workload, const Pace& pace, Versions& versions, Share share,
               std::size_t nodes)
    : workload_{workload},
      pace_{pace},
      versions_{versions},
      nodes_{nodes},
      generator_{workload, share},
      contents_{workload},
      arrivals_{~(scramble(scramble(workload.seed) + workload.run_number) + share.index)},
      in_flight_(share.of(pace.connections)),
      lanes_(in_flight_.size() * nodes),
      health_{nodes, in_flight_.size()},
      mean_gap_nanos_{1e9 * pace.burst * share.count / pace.rate},
      next_due_nanos_{mean_gap_nanos_ * share.index / share.count},
      warmup_requests_left_{share.of(pace.warmup_requests)} {
  if (pace.requests) requests_left_ = share.of(*pace.requests);
  if (pace.warmup_requests == 0) measuring_from_ = pace.warmup;
}

const std::vector<std::size_t>& Driver::issue(Nanos now) {
  to_send_.clear();
  if (!pace_.closed_loop) {
    issue_bursts(now);
  } else if (keeps_key_order()) {
    issue_in_key_order(now);
  } else if (may_issue(now, now) && std::exchange(some_client_is_idle_, false)) {
    for (std::size_t client = 0; client < in_flight_.size(); ++client) {
      if (in_flight_[client] == 0) issue_batch(client, now);
    }
  }
  return to_send_;
}

// Whether a request due at `due` is still part of the run. Stops the run when it is over.
bool Driver::may_issue(Nanos due, Nanos now) {
  const bool out_of_time =
      pace_.duration && measuring_from_ && std::min(due, now) >= *measuring_from_ + *pace_.duration;
  if (out_of_time || (requests_left_ == 0U && warmup_requests_left_ == 0)) stop(now);
  return !stopped_at_;
}

// Takes one request from the run's allowance, and returns whether it is to be measured.
bool Driver::count_request(Nanos due) {
  if (warmup_requests_left_ > 0) {
    --warmup_requests_left_;
    return false;
  }
  if (!measuring_from_) measuring_from_ = due;
  if (due < *measuring_from_) return false;
  if (requests_left_) --*requests_left_;
  return true;
}

void Driver::issue_batch(std::size_t client, Nanos now) {
  for (std::uint32_t tries = 0;
       in_flight_[client] < pace_.pipeline && tries < pace_.pipeline + kMostFailedAtOnce &&
       can_send(client) && !health_.are_all_down() && may_issue(now, now);
       ++tries) {
    issue_request(client, now, now);
  }
  if (in_flight_[client] == 0) some_client_is_idle_ = true;
}

void Driver::issue_in_key_order(Nanos now) {
  const std::size_t most_tries = in_flight_.size() * pace_.pipeline + kMostFailedAtOnce;
  for (std::size_t tries = 0; tries < most_tries && may_issue(now, now); ++tries) {
    const std::size_t client = owner_of_upcoming_key();
    if (in_flight_[client] >= pace_.pipeline || !can_send(client) || health_.are_all_down()) return;
    issue_request(client, now, now);
  }
}

std::size_t Driver::owner_of_upcoming_key() {
  return scramble(generator_.upcoming().key) % in_flight_.size();
}

// The schedule never waits for the server. A burst that cannot be sent keeps its due time, and so
// do all those behind it.
void Driver::issue_bursts(Nanos now) {
  if (std::exchange(blocked_, false)) blocked_until_ = now;
  for (int bursts = 0; bursts < kMaxBurstsAtOnce; ++bursts) {
    const Nanos due{static_cast<std::int64_t>(next_due_nanos_)};
    if (!may_issue(due, now) || due > now) return;
    if (now - due > pace_.timeout) {
      note_failure("requests waited longer than --timeout for their turn to be sent");
      for (std::uint32_t count = 0; count < pace_.burst && may_issue(due, now); ++count) {
        ++result_.failures.timeouts;
        if (!count_request(due)) continue;
        result_.timeline.record(due - *measuring_from_, now - *measuring_from_);
        ++result_.timeline.at(now - *measuring_from_).failed;
      }
    } else if (const auto client = client_with_room()) {
      for (std::uint32_t count = 0; count < pace_.burst && may_issue(due, now); ++count) {
        issue_request(keeps_key_order() ? owner_of_upcoming_key() : *client, due, now);
      }
      if (measuring_from_ && due >= *measuring_from_) {
        result_.send_lag.record(now - std::max(due, blocked_until_));
      }
    } else {
      blocked_ = true;
      return;
    }
    schedule_next_burst();
  }
}

// While only some connections to a node are down, the other clients do the work.
bool Driver::can_send(std::size_t client) {
  for (std::size_t node = 0; const Lane& lane : lanes_of(client)) {
    if (lane.output.size() >= kMaxUnsentBytes || (lane.is_down && !health_.is_down(node)))
      return false;
    ++node;
  }
  return true;
}

std::optional<std::size_t> Driver::client_with_room() {
  const auto has_room = [this](std::size_t client) {
    return in_flight_[client] + pace_.burst <= pace_.pipeline && can_send(client);
  };
  if (keeps_key_order()) {
    const std::size_t owner = owner_of_upcoming_key();
    return has_room(owner) ? std::optional{owner} : std::nullopt;
  }
  for (std::size_t tried = 0; tried < in_flight_.size(); ++tried) {
    const std::size_t client = next_client_;
    if (++next_client_ == in_flight_.size()) next_client_ = 0;
    if (has_room(client)) return client;
  }
  return std::nullopt;
}

void Driver::schedule_next_burst() {
  next_due_nanos_ += mean_gap_nanos_ * (pace_.poisson ? -std::log(1 - arrivals_.fraction()) : 1);
}

Driver::Lane& Driver::lane_for(std::size_t client, const Operation& operation) {
  return lanes_of(client)[nodes_ == 1 ? 0 : scramble(~operation.key) % nodes_];
}

void Driver::issue_request(std::size_t client, Nanos due, Nanos now) {
  const bool measured = count_request(due);
  const Pending pending{
      .operation = generator_.next(), .due = due, .last = true, .measured = measured};
  ++in_flight_[client];
  if (pending.operation.verb == Verb::kGet && workload_.keys_per_read > 1)
    return issue_multi_get(client, pending, now);
  enqueue(lane_for(client, pending.operation), pending, {}, now);
}

void Driver::issue_multi_get(std::size_t client, Pending pending, Nanos now) {
  std::vector<Operation>& keys = keys_of_read_;
  keys = {pending.operation};
  while (keys.size() < workload_.keys_per_read) keys.push_back(generator_.next_read());
  const auto lane_at = [&](std::size_t position) {
    return position < keys.size() ? &lane_for(client, keys[position]) : nullptr;
  };
  if (nodes_ > 1) {
    std::ranges::sort(keys, {}, [&](const Operation& key) { return &lane_for(client, key); });
    pending.split = last_split_ = last_split_ % UINT32_MAX + 1;
    for (std::size_t at = 0; at < keys.size(); ++at)
      splits_[pending.split].parts_left += lane_at(at) != lane_at(at + 1) ? 1 : 0;
  }
  for (std::size_t at = 0; at < keys.size(); ++at) {
    const bool is_first = pending.last;
    pending.operation = keys[at];
    pending.last = lane_at(at) != lane_at(at + 1);
    enqueue(*lane_at(at), pending, {is_first, pending.last}, now);
  }
}

void Driver::enqueue(Lane& lane, Pending pending, Place place, Nanos now) {
  if (lane.is_down) [[unlikely]] {
    if (!pending.last) return;
    ++result_.failures.lost;
    return end_request(lane, pending, now, Ending::kNeverSent);
  }
  if (lane.pending.empty()) {
    ++busy_lanes_;
    lane.waiting_since = now;
  }
  if (lane.output.empty()) to_send_.push_back(&lane - lanes_.data());
  if (workload_.verify) {
    const std::uint64_t key = pending.operation.key;
    pending.version = pending.operation.verb == Verb::kGet ? versions_.oldest_allowed(key)
                                                           : versions_.begin_write(key);
  }
  write_operation(lane.output, workload_.protocol, pending.operation, place, contents_,
                  pending.version);
  // Last, because copying fields that were only just stored stalls the processor.
  lane.pending.push(pending);
}

void Driver::receive(std::size_t index, Nanos now) {
  Lane& lane = lanes_[index];
  const client::ReplyParser parse = parser_for(workload_.protocol);
  while (!lane.input.empty()) {
    if (lane.pending.empty()) throw client::unexpected_reply(view(lane.input));
    const Reply reply = parse(view(lane.input));
    if (reply.kind == Kind::kIncomplete) break;
    settle(lane, reply, now);
    lane.input.consume(reply.wire_bytes);
    lane.waiting_since = now;
    lane.failed_since_reply = false;
  }
  if (!pace_.closed_loop || keeps_key_order() || in_flight_[index / nodes_] != 0) return;
  // Only this lane's output is sent at once.
  if (nodes_ == 1) issue_batch(index, now);
  some_client_is_idle_ |= nodes_ != 1;
}

void Driver::settle(Lane& lane, const Reply& reply, Nanos now) {
  const Pending& pending = lane.pending.front();
  const Verb verb = pending.operation.verb;
  const bool named_read = verb == Verb::kGet && names_its_hits(workload_.protocol);
  const bool declined = reply.kind == Kind::kNotFound || reply.kind == Kind::kNotStored ||
                        reply.kind == Kind::kChanged;
  if (workload_.verify && verb != Verb::kGet)
    versions_.end_write(pending.operation.key, pending.version, reply.kind == Kind::kDone);
  if (reply.kind == Kind::kError || (declined && verb == Verb::kSet)) {
    if (result_.failures.errors++ == 0)
      note_failure("the server answered " + client::quote(reply.line));
    // An error stands for the rest of its command.
    while (named_read && !lane.pending.front().last) retire(lane, now);
    return retire(lane, now, Ending::kFailed);
  }
  if (named_read) return settle_named_read(lane, reply, now);

  if (verb == Verb::kGet && reply.kind == Kind::kValue) {
    count_hit(pending, reply.data, now);
  } else if (verb == Verb::kGet && reply.kind == Kind::kEnd) {
    count_miss(lane, pending, now);
  } else if (verb != Verb::kGet && (reply.kind == Kind::kDone || declined)) {
    Counts& counts = counts_for(pending);
    ++(verb == Verb::kDelete ? counts.deletes : counts.writes);
  } else {
    throw client::unexpected_reply(reply.line);
  }
  retire(lane, now);
}

// Hits come in the order asked, so the keys that a VALUE or the END passes over have missed.
void Driver::settle_named_read(Lane& lane, const Reply& reply, Nanos now) {
  const bool value = reply.kind == Kind::kValue;
  if (!value && reply.kind != Kind::kEnd) throw client::unexpected_reply(reply.line);
  while (true) {
    Pending& pending = lane.pending.front();
    if (value && !pending.hit && contents_.key(pending.operation) == reply.key) {
      pending.hit = true;
      return count_hit(pending, reply.data, now);
    }
    const bool last = pending.last;
    if (value && last) throw client::unexpected_reply(reply.line);
    if (!pending.hit) count_miss(lane, pending, now);
    retire(lane, now);
    if (last) return;
  }
}

void Driver::count_hit(const Pending& pending, std::string_view data, Nanos now) {
  ++counts_for(pending).hits;
  if (counts(pending)) ++result_.timeline.at(now - *measuring_from_).hits;
  if (!workload_.verify) return;
  // In a trace, a key's size changes as it is rewritten.
  const bool right_size = workload_.trace || data.size() == pending.operation.value_bytes;
  const auto version =
      right_size ? contents_.version_of(pending.operation.key, data) : std::nullopt;
  if (version >= pending.version) return;
  result_.failures.stale_values += version ? 1 : 0;
  if (result_.failures.wrong_values++ == 0) {
    note_failure((version ? "stale value for " : "wrong value for ") +
                 client::quote(contents_.key(pending.operation)));
  }
}

void Driver::count_miss(Lane& lane, const Pending& pending, Nanos now) {
  ++counts_for(pending).misses;
  if (counts(pending)) ++result_.timeline.at(now - *measuring_from_).misses;
  if (!workload_.look_aside) return;
  Pending refill = pending;  // A copy, since the queue that holds `pending` may move.
  refill.operation.verb = Verb::kSet;
  refill.last = refill.refill = true;
  enqueue(lane, refill, {}, now);
}

void Driver::retire(Lane& lane, Nanos now, Ending ending) {
  const Pending& pending = lane.pending.front();
  if (pending.last && !pending.refill) end_request(lane, pending, now, ending);
  lane.pending.consume(1);
  if (lane.pending.empty()) --busy_lanes_;
}

void Driver::end_request(const Lane& lane, const Pending& pending, Nanos now, Ending ending) {
  if (pending.split != 0) {
    Split& split = splits_[pending.split];
    ending = split.ending = std::max(split.ending, ending);
    if (--split.parts_left != 0) return;
    splits_.erase(pending.split);
  }
  const std::size_t index = &lane - lanes_.data();
  --in_flight_[nodes_ == 1 ? index : index / nodes_];
  if (!pending.measured) return;
  const Nanos time = now - *measuring_from_;
  // A request that fails at once must not make the latency look good.
  if (ending == Ending::kNeverSent) {
    ++result_.timeline.at(time).answered;
  } else {
    result_.timeline.record(pending.due - *measuring_from_, time);
  }
  ++(ending == Ending::kAnswered ? result_.requests : result_.timeline.at(time).failed);
}

// Returns the number of requests that were in flight.
std::uint64_t Driver::write_off(Lane& lane, Nanos now) {
  std::uint64_t requests = 0;
  while (!lane.pending.empty()) {
    if (lane.pending.front().last) ++requests;
    retire(lane, now, Ending::kFailed);
  }
  lane.input.clear();
  lane.output.clear();
  return requests;
}

bool Driver::overdue(std::size_t index, Nanos now) const {
  const Lane& lane = lanes_[index];
  // Once the run has stopped, a trickle of replies no longer buys time.
  const Nanos since = std::min(lane.waiting_since, stopped_at_.value_or(now));
  return !lane.pending.empty() && now - since > pace_.timeout;
}

void Driver::fail(std::size_t index, const client::Failure& failure, Nanos now) {
  Lane& lane = lanes_[index];
  note_failure(failure.what());
  lane.is_down = true;
  health_.note_loss(node_of_lane(index), lane.pending.empty() ? now : lane.waiting_since);
  const std::uint64_t requests = write_off(lane, now);
  if (failure.status == client::Status::kTimeout) {
    result_.failures.timeouts += requests;
  } else {
    result_.failures.lost += requests;
    ++result_.failures.disconnects;
  }
  some_client_is_idle_ = true;
  if (requests > 0 && std::exchange(lane.failed_since_reply, true)) abort(failure.what(), now);
}

void Driver::restore(std::size_t index, Nanos now) {
  lanes_[index].is_down = false;
  health_.note_return(node_of_lane(index), now);
}

void Driver::note_refusal(const std::string& reason, Nanos now) {
  if (health_.are_all_down() && now - health_.last_loss() >= pace_.max_outage) abort(reason, now);
}

void Driver::abort(const std::string& reason, Nanos now) {
  if (result_.cut_short.empty()) result_.cut_short = reason;
  for (Lane& lane : lanes_) result_.failures.lost += write_off(lane, now);
  stop(now);
}

void Driver::stop(Nanos now) {
  if (!stopped_at_) stopped_at_ = now;
}

void Driver::note_failure(const std::string& message) {
  if (result_.failures.first.empty()) result_.failures.first = message;
}

std::optional<Nanos> Driver::next_due() const {
  if (pace_.closed_loop || blocked_ || stopped_at_) return std::nullopt;
  const Nanos due{static_cast<std::int64_t>(next_due_nanos_)};
  return pace_.duration && measuring_from_ ? std::min(due, *measuring_from_ + *pace_.duration)
                                           : due;
}

Measurement Driver::conclude(Nanos now) {
  result_.elapsed = std::max(Nanos{0}, now - measuring_from_.value_or(now));
  result_.timeline.at(result_.elapsed);  // Even if nothing ended in its last intervals.
  for (Outage outage : health_.outages(now)) {
    outage.start -= measuring_from_.value_or(now);
    outage.end -= measuring_from_.value_or(now);
    result_.outages.push_back(outage);
  }
  return std::move(result_);
}

}  // namespace cuckood::bench
