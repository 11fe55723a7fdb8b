#pragma once

#include <sys/eventfd.h>
#include <sys/socket.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>

#include "server/os/descriptor.hpp"

namespace cuckood::server {

// Accepts the connections of one listener, which must outlive it, as sockets that do not block.
class Acceptor {
 public:
  // When descriptors have run out, a socket cannot stay: it must be closed before the call returns.
  using Admit = std::function<void(Descriptor socket, bool can_stay)>;
  // Told an errno when accepting has to pause, and 0 whenever it has caught up.
  using Report = std::function<void(int)>;

  Acceptor(boost::asio::io_context& io, const Descriptor& listener, std::size_t per_turn,
           Admit admit, Report report)
      : listener_{io, listener.get()},
        pause_{io},
        per_turn_{per_turn},
        admit_{std::move(admit)},
        report_{std::move(report)} {
    await_clients();
  }

  ~Acceptor() { listener_.release(); }

  // Meanwhile, clients are left to whoever shares the listener.
  void pause() { is_paused_ = true; }
  void resume() {
    is_paused_ = false;
    if (std::exchange(has_stopped_, false)) await_clients();
  }

 private:
  static constexpr std::chrono::milliseconds kPause{100};

  // With no descriptor left, a client would wait in the backlog for ever. This one lets us tell it.
  void keep_spare() {
    if (spare_.get() < 0) spare_ = Descriptor{eventfd(0, EFD_CLOEXEC)};
  }

  void await_clients() {
    keep_spare();
    listener_.async_wait(listener_.wait_read, [this](auto) { accept_some(); });
  }

  Descriptor accept_one() {
    return Descriptor{
        accept4(listener_.native_handle(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  }

  void accept_some() {
    has_stopped_ = is_paused_;
    if (has_stopped_) return;
    for (std::size_t accepted = 0; accepted < per_turn_; ++accepted) {
      keep_spare();
      Descriptor socket = accept_one();
      const bool needs_spare =
          socket.get() < 0 && (errno == EMFILE || errno == ENFILE) && spare_.get() >= 0;
      if (needs_spare) {
        close(spare_.release());
        socket = accept_one();
      }
      if (socket.get() >= 0) {
        admit_(std::move(socket), !needs_spare);
      } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
        report_(errno);
        // The listener stays readable, so waiting on it would spin.
        pause_.expires_after(kPause);
        return pause_.async_wait([this](auto) { accept_some(); });
      } else if (errno == EAGAIN) {
        report_(0);
        break;
      }
    }
    await_clients();
  }

  boost::asio::posix::stream_descriptor listener_;
  boost::asio::steady_timer pause_;
  const std::size_t per_turn_;
  Descriptor spare_;
  bool is_paused_ = false;
  bool has_stopped_ = false;  // No wait is under way.
  const Admit admit_;
  const Report report_;
};

}  // namespace cuckood::server
