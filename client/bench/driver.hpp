#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "client/bench/dialect.hpp"
#include "client/bench/generator.hpp"
#include "client/bench/measurement.hpp"

namespace cuckood::bench {

// Decides what one thread sends and when, and accounts for the replies. It knows no socket and no
// clock: its caller moves the bytes and tells it the time since the run began.
class Driver {
 public:
  // One operation that awaits its reply.
  struct Pending {
    Operation operation;
    Nanos due;
    bool last;      // Of its request.
    bool measured;  // Not part of the warm-up.
    bool refill;
    bool hit;  // Its value has come, and the END after it has not.
  };

  // One connection.
  struct Lane {
    client::Bytes output;
    client::Bytes input;
    client::Queue<Pending> pending;
    std::uint32_t requests = 0;  // In flight, not counting refills.
    Nanos waiting_since{0};
    bool failed_since_reply = false;
  };

  // `workload` and `pace` must outlive it.
  Driver(const Workload& workload, const Pace& pace, Share share);

  [[nodiscard]] std::vector<Lane>& lanes() { return lanes_; }

  // Writes the requests that are due, and returns the lanes whose output is no longer empty.
  const std::vector<std::size_t>& issue(Nanos now);
  // Accounts for the whole replies in a lane's input, which may add to its output.
  // Throws client::Failure if they make no sense.
  void receive(std::size_t index, Nanos now);

  [[nodiscard]] bool overdue(std::size_t index, Nanos now) const;
  // Writes off what a lane has in flight. A second failure with no reply between ends the run.
  void fail(std::size_t index, const client::Failure& failure, Nanos now);
  // Ends the run at once.
  void abort(const std::string& reason, Nanos now);
  // Sends no more, but waits for the replies.
  void stop(Nanos now);

  // When `issue` next has work, unless that depends on a reply.
  [[nodiscard]] std::optional<Nanos> next_due() const;
  [[nodiscard]] bool finished() const { return stopped_at_ && busy_lanes_ == 0; }

  [[nodiscard]] const Measurement& so_far() const { return result_; }
  [[nodiscard]] Measurement conclude(Nanos now);

 private:
  [[nodiscard]] bool may_issue(Nanos due, Nanos now);
  [[nodiscard]] bool count_request(Nanos due);
  void issue_batch(Lane& lane, Nanos now);
  void issue_bursts(Nanos now);
  void issue_request(Lane& lane, Nanos due, Nanos now);
  void enqueue(Lane& lane, const Pending& pending, Place place, Nanos now);
  [[nodiscard]] std::optional<std::size_t> lane_with_room();
  void schedule_next_burst();

  void settle(Lane& lane, const client::Reply& reply, Nanos now);
  void settle_named_read(Lane& lane, const client::Reply& reply, Nanos now);
  void count_hit(const Pending& pending, std::string_view data);
  void count_miss(Lane& lane, const Pending& pending, Nanos now);
  void retire(Lane& lane, Nanos now, bool answered = true);
  std::uint64_t write_off(Lane& lane, Nanos now);
  void note_failure(const std::string& message);
  Counts& counts_for(const Pending& pending) {
    return pending.measured ? result_.counts : result_.warmup_counts;
  }

  const Workload& workload_;
  const Pace& pace_;
  Generator generator_;
  Contents contents_;
  Random arrivals_;
  std::vector<Lane> lanes_;
  std::vector<std::size_t> to_send_;
  std::size_t next_lane_ = 0;
  std::size_t busy_lanes_ = 0;

  double mean_gap_nanos_;
  double next_due_nanos_;
  bool blocked_ = false;    // No lane had room for the burst that is due.
  Nanos blocked_until_{0};  // Lateness up to here is the server's doing.
  bool lanes_idle_ = true;  // In a closed loop, some lane may need a batch and await no reply.

  std::uint64_t warmup_requests_left_;
  std::optional<std::uint64_t> requests_left_;
  std::optional<Nanos> measuring_from_;
  std::optional<Nanos> stopped_at_;
  Measurement result_;
};

}  // namespace cuckood::bench
