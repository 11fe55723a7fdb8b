#pragma once

#include <boost/asio/steady_timer.hpp>
#include <shared_mutex>

#include "server/app/address_watch.hpp"
#include "server/app/entrances.hpp"

namespace cuckood::server {

// A server's workers, and how its life ends: when it is told to stop, or is replaced. It stops the
// event loop then. For the thread of that loop.
class Succession {
 public:
  Succession(boost::asio::io_context& io, Service& service, Premises& premises);
  ~Succession();

  [[nodiscard]] Workers& workers() { return *workers_; }
  // The first time, a handover may finish, or begin within --handover-wait. The second, it may not.
  void stop();
  [[nodiscard]] Ending ending() const { return ending_; }

 private:
  using Stopwatch = std::chrono::steady_clock;

  // These are called on other threads.
  void see_off(Traveller traveller);
  void adopt(Traveller traveller);
  void review_soon();
  [[nodiscard]] Offer make_offer() const;

  void begin_handover(Links links);
  void review();
  void review_handover();
  [[nodiscard]] bool may_still_be_sent_clients();
  void let_clients_go();
  bool finish_handover();

  boost::asio::io_context& io_;
  Service& service_;
  Premises& premises_;
  boost::asio::steady_timer timer_{io_};
  std::optional<Stopwatch::time_point> stop_at_;   // Unless a successor has come by then.
  std::optional<Stopwatch::time_point> leave_at_;  // Even if some clients are still here.
  std::optional<Stopwatch::time_point> linger_until_;
  std::optional<AddressWatch> address_watch_;
  Ending ending_ = Ending::kStopped;

  // Other threads take it in order to use these three, and this one in order to change them.
  std::shared_mutex mutex_;
  std::unique_ptr<HandingOver> handing_over_;
  bool is_open_ = true;
  std::optional<Reception> reception_;

  std::optional<Workers> workers_;
  std::optional<Entrances> entrances_;
  std::optional<Acceptor> door_;
};

}  // namespace cuckood::server
