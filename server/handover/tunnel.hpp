#pragma once

#include <deque>
#include <mutex>
#include <unordered_map>

#include "server/handover/channel.hpp"
#include "server/net/traveller.hpp"

namespace cuckood::server {

// Takes the old server's clients to the successor, many over one link. Each side has one.
//
// In place, a plain connection is passed: its socket goes over, with what is unread and unsent. Any
// other is relayed. Its bytes are then copied between its socket here and a pair of sockets there,
// whose far end the successor serves like any client. For one thread, except where noted.
class Tunnel {
 public:
  using Id = std::uint32_t;

  class Host {
   public:
    // note_ready() is to be called whenever the socket becomes readable or writable.
    virtual void watch(int socket, Id id) = 0;
    // These two are for the successor. The pair has no transport if it cannot be made.
    struct Pair {
      Descriptor near;
      std::unique_ptr<Transport> transport;
      Descriptor far;
    };
    [[nodiscard]] virtual Pair make_pair(const std::string& address) = 0;
    virtual void adopt(Traveller traveller) = 0;

   protected:
    ~Host() = default;
  };
  enum class Side : std::uint8_t { kOldServer, kSuccessor };

  Tunnel(Service& service, Channel channel, Side side, Host& host)
      : service_{service}, channel_{std::move(channel)}, side_{side}, host_{host} {}

  void note_ready(Id id);
  // Returns false if it must wait for a socket, or for the next tick.
  bool step();
  [[nodiscard]] int socket() const { return channel_->socket(); }

  // These are thread-safe, and a step must follow the first two.
  void add(Traveller traveller);
  // From now on, each relayed connection is closed as soon as it is between requests.
  void drain() { is_draining_ = true; }
  [[nodiscard]] bool is_empty() const;
  [[nodiscard]] bool has_ended() const { return has_ended_; }

 private:
  struct Stream;
  struct Free {
    void operator()(Stream* stream) const;
  };
  enum class Outcome : std::uint8_t { kWaits, kHasMore, kIsOver };

  bool exchange(store::Tick tick);
  void open(Traveller traveller);
  void take(Frame frame);
  void take_opening(Id id, Frame frame);
  void take_bytes(Stream& stream, bool is_unsent, std::string_view bytes);
  void arrive(Stream& stream, Descriptor socket, Traveller parts);
  [[nodiscard]] Outcome pass(Id id, Stream& stream);
  [[nodiscard]] Outcome relay(Id id, Stream& stream, store::Tick tick);
  [[nodiscard]] bool deliver(Id id, Stream& stream);
  [[nodiscard]] Outcome forward(Id id, Stream& stream, store::Tick tick);

  Service& service_;
  std::optional<Channel> channel_;  // Until it ends.
  const Side side_;
  Host& host_;
  std::unordered_map<Id, std::unique_ptr<Stream, Free>> streams_;
  std::deque<Id> ready_;
  Id last_id_ = 0;
  store::Tick drained_at_ = 0;
  std::vector<char> buffer_ = std::vector<char>(64 * 1024);
  std::atomic<bool> is_draining_{false};
  std::atomic<bool> has_ended_{false};

  mutable std::mutex mutex_;  // Guards the rest.
  std::deque<Traveller> added_;
  bool is_idle_ = true;
};

}  // namespace cuckood::server
