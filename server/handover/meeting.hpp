#pragma once

#include <chrono>
#include <stop_token>

#include "protocol/tls/openssl.hpp"
#include "server/handover/channel.hpp"
#include "server/handover/lifeline.hpp"

// What both servers need in order to meet.
//
// The successor greets the old server on its ordinary port, and is answered with a line: HANDOVER,
// the name of its door, and whether it has a key. The door is an abstract Unix socket, so only a
// successor on the same host can reach it. Then come the links, each through the door or with a
// greeting of its own. On the first, the two agree on a version and the old server makes its Offer,
// after which that link is the lifeline. The second carries the items, and the rest are tunnels.

namespace cuckood::server {

// Of all that two servers say to each other. Every release must go on taking over from version 1.
inline constexpr std::uint32_t kOldestHandoverVersion = 1;
inline constexpr std::uint32_t kNewestHandoverVersion = 1;

inline constexpr std::size_t kMostTunnels = 8;

// A link through the door starts with one of these bytes. A key is proved by a TLS handshake.
enum class Proof : char { kUser = 'U', kKey = 'K' };

enum class Said : std::uint8_t {
  kHello = 1,  // A Hello, and the successor's release. Later versions may add to it.
  kOffer,
  kRefusal,  // A byte that is 1 if asking again may help, and the reason.
  kJoin,     // A Join.
  kJoined,
};

struct [[gnu::packed]] Hello {
  std::uint32_t oldest_version = kOldestHandoverVersion;
  std::uint32_t newest_version = kNewestHandoverVersion;
  // That of the successor's end. If the old server sees another, a proxy is in between.
  std::uint16_t port = 0;
};

struct [[gnu::packed]] Join {
  enum Flags : std::uint8_t { kIsInPlace = 1, kKeepsUnixSocket = 2 };

  std::uint64_t ticket = 0;
  std::uint8_t flags = 0;
};

struct Offer {
  struct [[gnu::packed]] Numbers {
    std::uint32_t version = 0;
    std::uint64_t ticket = 0;
    std::uint8_t tunnels = 0;
    std::uint8_t is_direct = 0;
    store::Tick tick = 0;
    std::uint64_t bytes_in_use = 0;
    std::uint32_t connections = 0;
  } numbers;
  std::string release;
  // The rest are only for a successor on the same host. The paths are absolute.
  std::string unix_socket_path;
  std::string snapshot_path;
  std::vector<Descriptor> listeners;
  std::vector<Descriptor> metrics_listeners;
  std::vector<Descriptor> disk_files;
  std::vector<std::uint64_t> disk_bytes_asked;  // For each of those.

  void write(Channel& channel) &&;
  // Throws store::Malformed.
  [[nodiscard]] static Offer read(Frame frame, Passage* passage);
};

// What a meeting leaves each side with.
struct Links {
  std::unique_ptr<SocketLifeline> lifeline;
  std::vector<Channel> channels;  // The first is for the items.
  std::uint8_t flags = 0;         // Those of a Join.

  [[nodiscard]] bool is_in_place() const { return (flags & Join::kIsInPlace) != 0; }
};

// Why a meeting failed, as words that follow "since".
class MeetingFailed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// One link's first exchanges, which block. Everything throws MeetingFailed.
class Handshake {
 public:
  enum class Side : std::uint8_t { kOldServer, kSuccessor };

  Handshake(Descriptor socket, Side side, std::stop_token stop = {})
      : socket_{std::move(socket)}, side_{side}, stop_{std::move(stop)} {}

  [[nodiscard]] int socket() const { return channel_ ? channel_->socket() : socket_.get(); }

  // These come first. read() stops after the end of a line.
  [[nodiscard]] bool has_other_hung_up();  // Or else it has sent something.
  void write(std::string_view bytes);
  [[nodiscard]] std::string read(std::size_t most);
  // Each side proves that it knows the key, which is not sent. Both must name the same place.
  void prove_key(std::string_view key, std::string_view place);
  // Through the door, the frames are not encrypted.
  void begin_frames(bool is_through_door);

  [[nodiscard]] Channel& channel() { return *channel_; }
  void flush();
  // It flushes first.
  [[nodiscard]] Frame await_frame();

 private:
  void await(short events);

  static constexpr std::chrono::seconds kPatience{5};

  Descriptor socket_;
  const Side side_;
  const std::stop_token stop_;
  const std::chrono::steady_clock::time_point deadline_ =
      std::chrono::steady_clock::now() + kPatience;
  protocol::TlsSessionPointer session_;
  std::optional<Channel> channel_;
};

// The key in that file, without the space around it. Throws StartError.
[[nodiscard]] std::string read_handover_key(const std::string& path);
// Whether the other end of a Unix socket is a process of our own user.
[[nodiscard]] bool is_same_user(int socket);
// Of an address as local_address() writes it.
[[nodiscard]] std::uint16_t port_of(std::string_view address);

}  // namespace cuckood::server
