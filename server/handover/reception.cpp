#include "server/handover/reception.hpp"

#include "server/moving/gate.hpp"
#include "server/net/listen.hpp"
#include "server/os/log.hpp"
#include "server/os/process.hpp"

namespace cuckood::server {
namespace {

// Past this, a newcomer takes the place of the one that has been here longest.
constexpr std::size_t kMostGuests = 16;
constexpr std::chrono::seconds kTimeToGather{10};

void refuse(Handshake& link, bool may_ask_again, std::string_view why) {
  FrameWriter{link.channel().out, Said::kRefusal}.put(std::uint8_t{may_ask_again}).put_text(why);
  link.flush();
}

}  // namespace

Door Door::open() {
  Door door{Descriptor{::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)},
            fmt::format("cuckood-{:016x}", secret_number())};
  const SocketAddress address = SocketAddress::of_unix_socket('\0' + door.name);
  if (bind(door.socket.get(), address.data(), address.size) != 0 ||
      listen(door.socket.get(), kMostGuests) != 0)
    door.socket = Descriptor{};
  return door;
}

Reception::Reception(Service& service, std::string door_name, std::string key, Host host)
    : service_{service},
      door_name_{std::move(door_name)},
      has_key_{!key.empty()},
      host_{std::move(host)},
      key_{std::move(key)} {
  service.handover.answer_to_greeting =
      fmt::format("HANDOVER {} {}\r\n", door_name_, has_key_ ? "key" : "nokey");
}

void Reception::welcome(Descriptor socket, bool is_through_door) {
  if (!is_through_door && !has_key_) return;
  const std::scoped_lock lock{guests_mutex_};
  guests_.remove_if([](const Guest& guest) { return guest.has_left.load(); });
  if (guests_.size() >= kMostGuests) guests_.front().thread.request_stop();
  if (guests_.size() >= 2 * kMostGuests) return;
  Guest& guest = guests_.emplace_back();
  const auto attend = [&guest, this, is_through_door](const std::stop_token& stop, Descriptor own) {
    meet(std::move(own), is_through_door, stop);
    guest.has_left = true;
  };
  try {
    guest.thread = std::jthread{attend, std::move(socket)};
  } catch (const std::system_error&) {
    guest.has_left = true;
  }
}

// It is read afresh, so that the key can be changed for the very handover that is to bring it in.
std::string Reception::current_key() {
  std::string key;
  try {
    key = read_handover_key(service_.options.handover_key_file);
  } catch (const StartError& error) {
    // Perhaps only root may read it.
    log(Level::kVerbose, "keeping the key that was read last: {}", error.what());
  }
  const std::scoped_lock lock{mutex_};
  if (!key.empty()) key_ = key;
  return key_;
}

void Reception::log_refusal(std::string_view who, std::string_view why) {
  const store::Tick tick = service_.clock.read().tick;
  std::unique_lock lock{mutex_};
  if (std::exchange(refusal_logged_at_, tick) == tick) return;
  lock.unlock();
  log(Level::kWarning, "refused a successor {}, since {}", who, why);
}

void Reception::meet(Descriptor socket, bool is_through_door, const std::stop_token& stop) {
  const std::string who = is_through_door ? "on this host" : "at " + peer_address(socket.get());
  try {
    Handshake link{std::move(socket), Handshake::Side::kOldServer, stop};
    if (link.has_other_hung_up()) return;  // It only asked for the door, or tried it.
    const bool proves_key =
        !is_through_door || (link.read(1)[0] == static_cast<char>(Proof::kKey) && has_key_);
    if (proves_key) link.prove_key(current_key(), is_through_door ? door_name_ : "a port");
    link.begin_frames(is_through_door);
    if (!proves_key && !is_same_user(link.socket())) {
      log_refusal(who, "it is another user's, and has no key");
      return refuse(link, false, "it runs as another user, so both need the same --handover-key");
    }
    Frame first = link.await_frame();
    if (first.kind<Said>() == Said::kHello) return answer_hello(link, first, who);
    if (first.kind<Said>() != Said::kJoin) throw store::Malformed{};
    answer_join(link, first.take<Join>());
  } catch (const std::exception& error) {
    log_refusal(who, error.what());
  }
}

bool Reception::is_taken() {
  if (gathering_) {
    Lifeline& lifeline = *gathering_->links.lifeline;
    lifeline.listen();
    if (lifeline.has_ended() || std::chrono::steady_clock::now() > gathering_->deadline)
      gathering_.reset();
  }
  return gathering_ || is_handing_over_;
}

bool Reception::has_successor() {
  const std::scoped_lock lock{mutex_};
  return is_taken();
}

void Reception::reopen() {
  const std::scoped_lock lock{mutex_};
  is_handing_over_ = false;
}

void Reception::answer_hello(Handshake& link, Frame frame, const std::string& who) {
  const auto hello = frame.take<Hello>();
  const std::string release{frame.take_text().substr(0, 64)};
  const std::uint32_t version = std::min(+hello.newest_version, kNewestHandoverVersion);
  if (version < std::max(+hello.oldest_version, kOldestHandoverVersion)) {
    const std::string why = fmt::format(
        "cuckood {} speaks versions {} to {} of the handover, and cuckood {:?} speaks {} to {}",
        kVersion, kOldestHandoverVersion, kNewestHandoverVersion, release, +hello.oldest_version,
        +hello.newest_version);
    log_refusal(who, why);
    return refuse(link, false, why);
  }
  if (service_.move != nullptr && service_.move->stage().is_under_way())
    return refuse(link, false, "it has not finished its move from memcached");
  std::unique_lock lock{mutex_};
  using Phase = HandoverState::Phase;
  if (const Phase phase = service_.handover.phase; is_taken() || phase != Phase::kNone) {
    lock.unlock();
    const bool is_replaced = phase == Phase::kRelaying && !service_.handover.is_in_place;
    return refuse(link, !is_replaced,
                  is_replaced ? "it has been replaced already, and only relays"
                              : "another handover is under way");
  }

  using Path = SocketLifeline::Path;
  const bool is_direct = hello.port != 0 && hello.port == port_of(peer_address(link.socket()));
  const Path path = link.channel().passage != nullptr ? Path::kOneHost
                    : is_direct                       ? Path::kDirect
                                                      : Path::kThroughProxy;
  // A tunnel's thread does about as much for a request as two workers do.
  const std::size_t tunnels =
      std::clamp<std::size_t>(service_.options.threads / 2, 1, kMostTunnels);
  const std::uint64_t ticket = secret_number();
  Offer offer = host_.make_offer();
  offer.numbers = {version,
                   ticket,
                   static_cast<std::uint8_t>(tunnels),
                   is_direct,
                   service_.clock.read().tick,
                   service_.store.bytes_in_use(),
                   static_cast<std::uint32_t>(service_.clients.size())};
  offer.release = kVersion;
  std::move(offer).write(link.channel());
  link.flush();
  gathering_ = {ticket,
                1 + tunnels,
                std::chrono::steady_clock::now() + kTimeToGather,
                {std::make_unique<SocketLifeline>(std::move(link.channel()).take_socket(), path)}};
  gathering_->successor = fmt::format("cuckood {:?} {}", release, who);
}

void Reception::answer_join(Handshake& link, Join join) {
  const std::scoped_lock lock{mutex_};
  if (!is_taken() || !gathering_ || gathering_->ticket != join.ticket)
    return refuse(link, false,
                  "it is not the server that answered at first, or has stopped waiting");
  // This process would have to stay, to pass on the clients of that one.
  if ((join.flags & Join::kIsInPlace) != 0 && service_.handover.has_predecessor) {
    gathering_.reset();
    return refuse(link, true, "the server that it took over from has not been stopped");
  }
  write_frame(link.channel().out, Said::kJoined);
  link.flush();
  Links& links = gathering_->links;
  links.flags = link.channel().passage != nullptr ? join.flags : 0;
  links.channels.push_back(std::move(link.channel()));
  if (links.channels.size() < gathering_->channels) return;
  log(Level::kInfo, "{} asks to take over", gathering_->successor);
  is_handing_over_ = true;
  host_.begin_handover(std::move(links));
  gathering_.reset();
}

}  // namespace cuckood::server
