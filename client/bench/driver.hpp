#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "client/bench/dialect.hpp"
#include "client/bench/generator.hpp"
#include "client/bench/measurement.hpp"
#include "client/bench/versions.hpp"

namespace cuckood::bench {

// Decides what one thread sends and when, and accounts for the replies. It knows no socket and no
// clock: its caller moves the bytes and tells it the time since the run began.
//
// It acts as many clients, each of which has a lane to every node. A key's hash picks its node.
class Driver {
 public:
  // One operation that awaits its reply.
  struct Pending {
    Operation operation;
    Nanos due;
    std::uint64_t version;  // What a write gives its value, or the oldest that a read may find.
    std::uint32_t split;    // For a multi-get that several nodes share, its number. Otherwise 0.
    bool last;              // Of its request on this lane.
    bool measured;          // Not part of the warm-up.
    bool refill;
    bool hit;  // Its value has come, and the END after it has not.
  };

  // One connection.
  struct Lane {
    client::Bytes output;
    client::Bytes input;
    client::Queue<Pending> pending;
    Nanos waiting_since{0};
    bool failed_since_reply = false;
    bool is_down = false;
  };

  // The first three must outlive it.
  Driver(const Workload& workload, const Pace& pace, Versions& versions, Share share,
         std::size_t nodes = 1);

  [[nodiscard]] std::vector<Lane>& lanes() { return lanes_; }
  [[nodiscard]] std::size_t node_of_lane(std::size_t index) const { return index % nodes_; }

  // Writes the requests that are due, and returns the lanes whose output is no longer empty.
  const std::vector<std::size_t>& issue(Nanos now);
  // Accounts for the whole replies in a lane's input, which may add to its output.
  // Throws client::Failure if they make no sense.
  void receive(std::size_t index, Nanos now);

  [[nodiscard]] bool overdue(std::size_t index, Nanos now) const;
  // Writes off what a lane has in flight, and takes it for down until restore(). A second failure
  // with no reply between ends the run.
  void fail(std::size_t index, const client::Failure& failure, Nanos now);
  void restore(std::size_t index, Nanos now);
  // For a try at connecting again. It ends the run if no node has been up for too long.
  void note_refusal(const std::string& reason, Nanos now);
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
  void issue_batch(std::size_t client, Nanos now);
  void issue_in_key_order(Nanos now);
  void issue_bursts(Nanos now);
  void issue_request(std::size_t client, Nanos due, Nanos now);
  void issue_multi_get(std::size_t client, Pending first, Nanos now);
  void enqueue(Lane& lane, Pending pending, Place place, Nanos now);
  [[nodiscard]] Lane& lane_for(std::size_t client, const Operation& operation);
  [[nodiscard]] std::span<Lane> lanes_of(std::size_t client) {
    return std::span{lanes_}.subspan(client * nodes_, nodes_);
  }
  // Otherwise a write could overtake the miss that caused it, on another connection.
  [[nodiscard]] bool keeps_key_order() const { return workload_.trace && in_flight_.size() > 1; }
  [[nodiscard]] std::size_t owner_of_upcoming_key();
  [[nodiscard]] bool can_send(std::size_t client);
  [[nodiscard]] std::optional<std::size_t> client_with_room();
  void schedule_next_burst();

  enum class Ending : std::uint8_t { kAnswered, kFailed, kNeverSent };
  void settle(Lane& lane, const client::Reply& reply, Nanos now);
  void settle_named_read(Lane& lane, const client::Reply& reply, Nanos now);
  void count_hit(const Pending& pending, std::string_view data, Nanos now);
  void count_miss(Lane& lane, const Pending& pending, Nanos now);
  void retire(Lane& lane, Nanos now, Ending ending = Ending::kAnswered);
  void end_request(const Lane& lane, const Pending& pending, Nanos now, Ending ending);
  std::uint64_t write_off(Lane& lane, Nanos now);
  void note_failure(const std::string& message);
  [[nodiscard]] static bool counts(const Pending& pending) {
    return pending.measured && pending.operation.counts;
  }
  Counts& counts_for(const Pending& pending) {
    return counts(pending) ? result_.counts : result_.warmup_counts;
  }

  const Workload& workload_;
  const Pace& pace_;
  Versions& versions_;
  const std::size_t nodes_;
  Generator generator_;
  Contents contents_;
  Random arrivals_;
  std::vector<std::uint32_t> in_flight_;  // Each client's requests, not counting refills.
  std::vector<Lane> lanes_;
  NodeHealth health_;
  struct Split {
    std::size_t parts_left = 0;
    Ending ending = Ending::kAnswered;
  };
  std::unordered_map<std::uint32_t, Split> splits_;
  std::uint32_t last_split_ = 0;
  std::vector<Operation> keys_of_read_;
  std::vector<std::size_t> to_send_;
  std::size_t next_client_ = 0;
  std::size_t busy_lanes_ = 0;

  double mean_gap_nanos_;
  double next_due_nanos_;
  bool blocked_ = false;             // No lane had room for the burst that is due.
  Nanos blocked_until_{0};           // Lateness up to here is the server's doing.
  bool some_client_is_idle_ = true;  // In a closed loop, it may need a batch and await no reply.

  std::uint64_t warmup_requests_left_;
  std::optional<std::uint64_t> requests_left_;
  std::optional<Nanos> measuring_from_;
  std::optional<Nanos> stopped_at_;
  Measurement result_;
};

}  // namespace cuckood::bench
