#include "server/app/succession.hpp"

#include <boost/asio/post.hpp>

namespace cuckood::server {
namespace {

using namespace std::chrono_literals;

// How long the last clients of a server that has been replaced may take to come to rest.
constexpr auto kTimeToLeave = 10s;
// How long it goes on relaying after a shared address last led to it, since each host's rules
// change in their own time, and how long at most.
constexpr auto kTimeForRulesToSpread = 3s;
constexpr auto kLongestLinger = 30s;
constexpr auto kReviewInterval = 10ms;

std::vector<Descriptor> copies_of(const std::vector<ListeningSocket>& listeners) {
  std::vector<Descriptor> copies;
  copies.reserve(listeners.size());
  for (const ListeningSocket& listener : listeners) copies.push_back(listener.socket.copy());
  return copies;
}

}  // namespace

Succession::Succession(boost::asio::io_context& io, Service& service, Premises& premises)
    : io_{io}, service_{service}, premises_{premises} {
  service.request_shutdown = [this] { boost::asio::post(io_, [this] { stop(); }); };
  service.handover.shut_predecessor_down = [this] {
    boost::asio::post(io_, [this] {
      if (premises_.taking_over) premises_.taking_over->shut_predecessor_down();
    });
  };
  const auto begin = [this](Links links) {
    boost::asio::post(io_,
                      [this, own = std::move(links)]() mutable { begin_handover(std::move(own)); });
  };
  service.handover.has_predecessor = premises.taking_over != nullptr;
  reception_.emplace(service, premises.door.name, premises.handover_key,
                     Reception::Host{std::bind_front(&Succession::make_offer, this), begin});
  workers_.emplace(service, std::bind_front(&Succession::see_off, this));
  entrances_.emplace(io, service, *workers_, premises);
  const auto welcome = [this](Descriptor socket, bool can_stay) {
    if (can_stay) reception_->welcome(std::move(socket), true);
  };
  if (premises.door.socket.get() >= 0)
    door_.emplace(io, premises.door.socket, 1, welcome, [](int) {});
  if (premises.taking_over)
    premises.taking_over->start(std::bind_front(&Succession::adopt, this),
                                std::bind_front(&Succession::review_soon, this));
  if (service.options.shares_address)
    address_watch_.emplace(service, std::bind_front(&Succession::review_soon, this));
  review_soon();
}

// NOLINTNEXTLINE(bugprone-exception-escape): with no memory even to stop, we abort.
Succession::~Succession() {
  std::unique_lock lock{mutex_};
  is_open_ = false;
  lock.unlock();
  reception_.reset();
  if (handing_over_) finish_handover();
  door_.reset();
  entrances_.reset();
  // So that the next server can have the ports at once.
  premises_.listeners.clear();
  premises_.metrics_listeners.clear();
  premises_.door = {};
  workers_.reset();  // Their last commands may still pull keys.
  if (premises_.taking_over) premises_.taking_over->stop();
}

void Succession::see_off(Traveller traveller) {
  const std::shared_lock lock{mutex_};
  if (!traveller.is_successor) {
    if (handing_over_) handing_over_->send(std::move(traveller));
  } else if (is_open_) {
    traveller.transport.reset();
    reception_->welcome(Client::unwrap(std::move(traveller.client)), false);
  }
}

void Succession::adopt(Traveller traveller) {
  const std::shared_lock lock{mutex_};
  if (is_open_) workers_->adopt(std::move(traveller));
}

void Succession::review_soon() {
  boost::asio::post(io_, [this] { review(); });
}

Offer Succession::make_offer() const {
  const Options& options = service_.options;
  Offer offer{.unix_socket_path = premises_.unix_socket_path,
              .snapshot_path = premises_.snapshot_path,
              .listeners = copies_of(premises_.listeners),
              .metrics_listeners = copies_of(premises_.metrics_listeners)};
  if (!premises_.disk) return offer;
  offer.disk_files = premises_.disk->copy_descriptors();
  for (const DiskFile& file : options.flash->files) offer.disk_bytes_asked.push_back(file.bytes);
  return offer;
}

void Succession::begin_handover(Links links) {
  if (premises_.taking_over) premises_.taking_over->forbid_return();
  try {
    auto made = std::make_unique<HandingOver>(
        service_, std::move(links), [this] { workers_->interrupt(); },
        std::bind_front(&Succession::review_soon, this));
    const std::scoped_lock lock{mutex_};
    made->start();
    handing_over_ = std::move(made);
  } catch (const std::system_error& error) {
    log(Level::kError, "cannot hand over: {}", error.what());
    reception_->reopen();
  }
  review();
}

bool Succession::finish_handover() {
  std::unique_lock lock{mutex_};
  const std::unique_ptr<HandingOver> over = std::move(handing_over_);
  lock.unlock();
  const bool has_resumed = over->finish();
  premises_.has_passed_unix_socket = !has_resumed && (over->flags & Join::kKeepsUnixSocket) != 0;
  return has_resumed;
}

void Succession::stop() {
  if (stop_at_) return io_.stop();
  const std::chrono::seconds wait{service_.options.handover_wait_seconds};
  stop_at_ = Stopwatch::now() + wait;
  if (address_watch_) address_watch_->look_often();
  if (reception_->has_successor()) {
    if (service_.handover.phase != HandoverState::Phase::kRelaying)
      log(Level::kInfo, "told to stop; finishing the handover first");
  } else if (wait != 0s) {
    log(Level::kInfo, "told to stop; waiting up to {} s for a successor", wait.count());
  }
  review();
}

void Succession::review() {
  if (premises_.taking_over && premises_.taking_over->is_over()) premises_.taking_over.reset();
  service_.handover.has_predecessor = premises_.taking_over != nullptr;
  if (handing_over_) review_handover();
  // A host that has lost touch with its cluster never tells the server to stop.
  const bool has_lost_address = address_watch_ && (stop_at_ ? address_watch_->leads_elsewhere()
                                                            : address_watch_->is_displaced());
  const bool is_time_up = stop_at_ && Stopwatch::now() >= *stop_at_;
  if ((has_lost_address || is_time_up) && !reception_->has_successor()) {
    if (has_lost_address)
      log(Level::kWarning, "the shared address no longer leads here, so no successor can come");
    if (has_lost_address && address_watch_->is_displaced())
      service_.handover.has_given_up_keys = true;
    return io_.stop();
  }
  const bool awaits_tunnels = premises_.taking_over && premises_.taking_over->is_alone();
  if (!stop_at_ && !leave_at_ && !awaits_tunnels) return;
  timer_.expires_after(kReviewInterval);
  timer_.async_wait([this](boost::system::error_code is_replaced) {
    if (!is_replaced) review();
  });
}

void Succession::review_handover() {
  using enum Giver::Stage;
  const Giver::Stage stage = handing_over_->stage();
  const bool is_in_place = service_.handover.is_in_place;
  if (stage == kMayResume) {
    finish_handover();
    leave_at_ = linger_until_ = std::nullopt;
    if (address_watch_) address_watch_->forget();
    if (premises_.pid_file) premises_.pid_file->write_own_pid();
    entrances_->resume();
    reception_->reopen();
  } else if (stage == kLost) {
    // One that was on its way out has lost nothing.
    ending_ = leave_at_                 ? Ending::kStopped
              : is_in_place || stop_at_ ? Ending::kLostSuccessor
                                        : Ending::kLostSuccessorAndWaits;
    io_.stop();
  } else if (stage != kBeforeSwitch) {
    if (is_in_place) entrances_->pause_clients(), entrances_->pause_metrics();
    if (stage == kFilled && (is_in_place || (stop_at_ && !may_still_be_sent_clients())))
      let_clients_go();
  }
}

bool Succession::may_still_be_sent_clients() {
  const Stopwatch::time_point now = Stopwatch::now();
  if (!linger_until_) linger_until_ = now + kLongestLinger;
  return address_watch_ && !leave_at_ &&
         now < std::min(*linger_until_, address_watch_->last_led_here() + kTimeForRulesToSpread);
}

void Succession::let_clients_go() {
  if (!leave_at_) {
    leave_at_ = Stopwatch::now() + kTimeToLeave;
    entrances_->pause_clients();
    handing_over_->drain();
  }
  const bool has_clients = service_.clients.size() != 0 || handing_over_->has_clients();
  if (!has_clients || Stopwatch::now() >= *leave_at_) io_.stop();
}

}  // namespace cuckood::server
