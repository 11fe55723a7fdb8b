#include "server/handover/visit.hpp"

#include <poll.h>

#include <cstring>
#include <thread>

#include "protocol/reply.hpp"
#include "server/net/listen.hpp"
#include "server/os/process.hpp"

namespace cuckood::server {
namespace {

using namespace std::chrono_literals;
using Stopwatch = std::chrono::steady_clock;

// A lost packet is sent again after 1 s, and after 3 s.
constexpr std::chrono::milliseconds kTimeToConnect = 3500ms;
constexpr std::chrono::milliseconds kTimeToProbe = 1200ms;
constexpr std::chrono::seconds kLongestWaitForOtherHandover = 60s;

class Busy : public MeetingFailed {
 public:
  using MeetingFailed::MeetingFailed;
};

// Returns no socket, and sets errno, if it cannot.
Descriptor dial(const SocketAddress& address, std::chrono::milliseconds patience = kTimeToConnect) {
  auto [socket, error] = begin_connecting(address);
  if (error == EINPROGRESS) {
    pollfd connected{socket.get(), POLLOUT};
    socklen_t size = sizeof error;
    error = ETIMEDOUT;
    if (poll(&connected, 1, static_cast<int>(patience.count())) == 1)
      getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  }
  if (error != 0) socket = Descriptor{};
  errno = error;
  return std::move(socket);
}

class Visit {
 public:
  Visit(const Options& options, const std::string& key, const SocketAddress& address)
      : options_{options}, key_{key}, address_{address} {}

  Predecessor meet(Descriptor socket) {
    Handshake greeted{std::move(socket), Handshake::Side::kSuccessor};
    read_answer(greet(greeted));
    Predecessor old{.is_on_this_host = dial(door_address_).get() >= 0};
    Handshake first = open_link(old.is_on_this_host);
    FrameWriter{first.channel().out, Said::kHello}
        .put(Hello{.port = port_of(local_address(first.socket()))})
        .put_text(kVersion);
    old.offer = Offer::read(await(first, Said::kOffer), first.channel().passage);
    const Offer::Numbers numbers = old.offer.numbers;
    if (numbers.version < kOldestHandoverVersion || numbers.version > kNewestHandoverVersion)
      throw store::Malformed{};

    using Path = SocketLifeline::Path;
    const Path path = old.is_on_this_host      ? Path::kOneHost
                      : numbers.is_direct != 0 ? Path::kDirect
                                               : Path::kThroughProxy;
    old.links = {std::make_unique<SocketLifeline>(std::move(first.channel()).take_socket(), path),
                 {},
                 flags_for(old.offer)};
    // A move has the same rules on one host as on two, unless neither side has a key.
    const bool uses_door =
        old.links.is_in_place() || (old.is_on_this_host && key_.empty() && !has_key_);
    old.round_trip = Stopwatch::duration::max();
    while (old.links.channels.size() <= numbers.tunnels) {
      Handshake link = open_link(uses_door);
      FrameWriter{link.channel().out, Said::kJoin}.put(Join{numbers.ticket, old.links.flags});
      const Stopwatch::time_point asked_at = Stopwatch::now();
      static_cast<void>(await(link, Said::kJoined));
      old.round_trip = std::min(old.round_trip, Stopwatch::now() - asked_at);
      old.links.channels.push_back(std::move(link.channel()));
    }
    return old;
  }

 private:
  static std::string greet(Handshake& link) {
    link.write(protocol::kSuccessorsGreeting);
    std::string line = link.read(256);
    if (line == protocol::kTooManyConnections) throw Busy{"it has too many connections"};
    if (line == protocol::kOnlyRelays)
      throw MeetingFailed{"it has been replaced already, and only relays"};
    if (line.starts_with("HANDOVER ")) return line;
    throw MeetingFailed{fmt::format("it is not cuckood 0.3 or later: it {}",
                                    line.empty() ? "hung up" : "answered " + in_quotes(line))};
  }

  void read_answer(const std::string& line) {
    const std::vector<std::string> words = split_words(line);
    if (words.size() < 3 || words[1].size() > 100) throw store::Malformed{};
    door_name_ = words[1];
    door_address_ = SocketAddress::of_unix_socket('\0' + door_name_);
    has_key_ = words[2] == "key";
  }

  [[nodiscard]] Handshake open_link(bool is_through_door) const {
    const bool proves_key = has_key_ && !key_.empty();
    if (!is_through_door && !proves_key) {
      throw MeetingFailed{
          fmt::format("a move needs the same --handover-key on both servers, and {} none",
                      has_key_       ? "this one has"
                      : key_.empty() ? "they have"
                                     : "that one has")};
    }
    Descriptor socket = dial(is_through_door ? door_address_ : address_);
    if (socket.get() < 0)
      throw MeetingFailed{fmt::format("it stopped answering: {}", std::strerror(errno))};
    if (!proves_key && !is_same_user(socket.get()))
      throw MeetingFailed{"it runs as another user, so both need the same --handover-key"};
    Handshake link{std::move(socket), Handshake::Side::kSuccessor};
    is_through_door
        ? link.write(std::string(1, static_cast<char>(proves_key ? Proof::kKey : Proof::kUser)))
        : void(greet(link));
    if (proves_key) link.prove_key(key_, is_through_door ? door_name_ : "a port");
    link.begin_frames(is_through_door);
    return link;
  }

  static Frame await(Handshake& link, Said expected) {
    Frame frame = link.await_frame();
    if (frame.kind<Said>() == expected) return frame;
    if (frame.kind<Said>() != Said::kRefusal) throw store::Malformed{};
    const bool may_ask_again = frame.take<std::uint8_t>() != 0;
    const std::string quoted = in_quotes(frame.take_text());
    const std::string why = quoted.substr(1, quoted.size() - 2);
    may_ask_again ? throw Busy{why} : throw MeetingFailed{why};
  }

  [[nodiscard]] std::uint8_t flags_for(const Offer& offer) const {
    const bool keeps_unix_socket = !options_.unix_socket.empty() && !offer.listeners.empty() &&
                                   full_path(options_.unix_socket) == offer.unix_socket_path;
    if (keeps_unix_socket) return Join::kIsInPlace | Join::kKeepsUnixSocket;
    return would_take_port_of(offer.listeners, options_.listen) ? Join::kIsInPlace : 0;
  }

  const Options& options_;
  const std::string& key_;
  const SocketAddress address_;
  std::string door_name_;
  SocketAddress door_address_;
  bool has_key_ = false;  // The old server.
};

std::optional<Predecessor> try_once(const Options& options, const std::string& key,
                                    bool has_answered) {
  const std::string& text = options.take_over.text;
  std::string why = "that name is not known";
  // A load balancer may still list a server that has ended, or not yet have its rules on this host.
  for (int tries = options.shares_address ? 8 : 1; tries != 0; --tries) {
    for (const SocketAddress& address : addresses_to_dial(options.take_over)) {
      Descriptor socket = options.shares_address ? dial(address, kTimeToProbe) : dial(address);
      if (socket.get() >= 0) return Visit{options, key, address}.meet(std::move(socket));
      why = std::strerror(errno);
      if (errno == EACCES || errno == EAGAIN) throw MeetingFailed{"connecting failed: " + why};
    }
    if (tries != 1) std::this_thread::sleep_for(200ms);
  }
  // It was in a handover, so another server has its keys.
  if (has_answered) throw MeetingFailed{"it stopped answering: " + why};
  log(Level::kWarning, "nobody answers at {} ({}), so there is nothing to take over",
      in_quotes(text), why);
  return std::nullopt;
}

}  // namespace

Destination find_destination(const Options& options, std::string_view own_answer) try {
  for (const SocketAddress& address : addresses_to_dial(options.take_over)) {
    Descriptor socket = dial(address, kTimeToProbe);
    if (socket.get() < 0) continue;
    Handshake link{std::move(socket), Handshake::Side::kSuccessor};
    link.write(protocol::kSuccessorsGreeting);
    const std::string line = link.read(256);
    const bool is_another = line.starts_with("HANDOVER ") && line != own_answer;
    return is_another ? Destination::kAnotherServer : Destination::kThisServer;
  }
  return Destination::kNobody;
} catch (const MeetingFailed&) {
  return Destination::kNobody;
}

std::optional<Predecessor> visit_predecessor(const Options& options, const std::string& key) try {
  const Stopwatch::time_point give_up_at = Stopwatch::now() + kLongestWaitForOtherHandover;
  for (bool has_waited = false;; has_waited = true) {
    try {
      return try_once(options, key, has_waited);
    } catch (const Busy& busy) {
      if (Stopwatch::now() > give_up_at) throw;
      if (!has_waited)
        log(Level::kInfo, "waiting for {}, since {}", in_quotes(options.take_over.text),
            busy.what());
    }
    std::this_thread::sleep_for(50ms);
  }
} catch (const std::runtime_error& error) {
  throw StartError{fmt::format("cannot take over from {}, since {}",
                               in_quotes(options.take_over.text), error.what())};
}

}  // namespace cuckood::server
