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

}  // namespace

Driver::Driver(const Workload& workload, const Pace& pace, Share share)
    : workload_{workload},
      pace_{pace},
      generator_{workload, share},
      contents_{workload},
      arrivals_{~(scramble(scramble(workload.seed) + workload.run_number) + share.index)},
      lanes_(share.of(pace.connections)),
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
  } else if (may_issue(now, now) && std::exchange(lanes_idle_, false)) {
    for (std::size_t index = 0; index < lanes_.size(); ++index) {
      if (!lanes_[index].pending.empty()) continue;
      issue_batch(lanes_[index], now);
      to_send_.push_back(index);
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

void Driver::issue_batch(Lane& lane, Nanos now) {
  while (lane.requests < pace_.pipeline && may_issue(now, now)) {
    issue_request(lane, now, now);
    if (lane.output.size() >= kMaxUnsentBytes) break;
  }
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
        if (count_request(due))
          result_.timeline.record(due - *measuring_from_, now - *measuring_from_);
      }
    } else if (const auto index = lane_with_room()) {
      Lane& lane = lanes_[*index];
      if (lane.output.empty()) to_send_.push_back(*index);
      for (std::uint32_t count = 0; count < pace_.burst && may_issue(due, now); ++count) {
        issue_request(lane, due, now);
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

std::optional<std::size_t> Driver::lane_with_room() {
  for (std::size_t tried = 0; tried < lanes_.size(); ++tried) {
    const std::size_t index = next_lane_;
    if (++next_lane_ == lanes_.size()) next_lane_ = 0;
    const Lane& lane = lanes_[index];
    if (lane.requests + pace_.burst <= pace_.pipeline && lane.output.size() < kMaxUnsentBytes) {
      return index;
    }
  }
  return std::nullopt;
}

void Driver::schedule_next_burst() {
  next_due_nanos_ += mean_gap_nanos_ * (pace_.poisson ? -std::log(1 - arrivals_.fraction()) : 1);
}

void Driver::issue_request(Lane& lane, Nanos due, Nanos now) {
  const bool measured = count_request(due);
  std::uint32_t keys = 1;
  for (std::uint32_t position = 0; position < keys; ++position) {
    Pending pending{position == 0 ? generator_.next() : generator_.next_read(), due};
    if (pending.operation.verb == Verb::kGet) keys = workload_.keys_per_read;
    pending.last = position + 1 == keys;
    pending.measured = measured;
    enqueue(lane, pending, {position == 0, pending.last}, now);
  }
  ++lane.requests;
}

void Driver::enqueue(Lane& lane, const Pending& pending, Place place, Nanos now) {
  if (lane.pending.empty()) {
    ++busy_lanes_;
    lane.waiting_since = now;
  }
  write_operation(lane.output, workload_.protocol, pending.operation, place, contents_);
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
  if (pace_.closed_loop && lane.requests == 0) issue_batch(lane, now);
}

void Driver::settle(Lane& lane, const Reply& reply, Nanos now) {
  const Pending& pending = lane.pending.front();
  const Verb verb = pending.operation.verb;
  const bool named_read = verb == Verb::kGet && names_its_hits(workload_.protocol);
  const bool declined = reply.kind == Kind::kNotFound || reply.kind == Kind::kNotStored ||
                        reply.kind == Kind::kChanged;
  if (reply.kind == Kind::kError || (declined && verb == Verb::kSet)) {
    if (result_.failures.errors++ == 0)
      note_failure("the server answered " + client::quote(reply.line));
    // An error stands for the rest of its command.
    while (named_read && !lane.pending.front().last) retire(lane, now);
    return retire(lane, now, false);
  }
  if (named_read) return settle_named_read(lane, reply, now);

  if (verb == Verb::kGet && reply.kind == Kind::kValue) {
    count_hit(pending, reply.data);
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
      return count_hit(pending, reply.data);
    }
    const bool last = pending.last;
    if (value && last) throw client::unexpected_reply(reply.line);
    if (!pending.hit) count_miss(lane, pending, now);
    retire(lane, now);
    if (last) return;
  }
}

void Driver::count_hit(const Pending& pending, std::string_view data) {
  ++counts_for(pending).hits;
  if (!workload_.verify) return;
  // In a trace, a key's size changes as it is rewritten.
  const bool right_size = workload_.trace || data.size() == pending.operation.value_bytes;
  if (right_size && contents_.is_value_of(pending.operation.key, data)) return;
  if (result_.failures.wrong_values++ == 0) {
    note_failure("wrong value for " + client::quote(contents_.key(pending.operation)));
  }
}

void Driver::count_miss(Lane& lane, const Pending& pending, Nanos now) {
  ++counts_for(pending).misses;
  if (!workload_.look_aside) return;
  Pending refill = pending;  // A copy, since the queue that holds `pending` may move.
  refill.operation.verb = Verb::kSet;
  refill.last = refill.refill = true;
  enqueue(lane, refill, {}, now);
}

void Driver::retire(Lane& lane, Nanos now, bool answered) {
  const Pending& pending = lane.pending.front();
  if (pending.last && !pending.refill) {
    --lane.requests;
    if (pending.measured) {
      result_.timeline.record(pending.due - *measuring_from_, now - *measuring_from_);
      if (answered) ++result_.requests;
    }
  }
  lane.pending.consume(1);
  if (lane.pending.empty()) --busy_lanes_;
}

// Returns the number of requests that were in flight.
std::uint64_t Driver::write_off(Lane& lane, Nanos now) {
  std::uint64_t requests = 0;
  while (!lane.pending.empty()) {
    if (lane.pending.front().last) ++requests;
    retire(lane, now, false);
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
  const std::uint64_t requests = write_off(lane, now);
  if (failure.status == client::Status::kTimeout) {
    result_.failures.timeouts += requests;
  } else {
    result_.failures.lost += requests;
    ++result_.failures.disconnects;
  }
  lanes_idle_ = true;
  if (requests > 0 && std::exchange(lane.failed_since_reply, true)) abort(failure.what(), now);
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
  return std::move(result_);
}

}  // namespace cuckood::bench
