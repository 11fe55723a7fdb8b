#pragma once

#include <sys/socket.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>

#include "server/os/descriptor.hpp"

namespace cuckood::server {

// Accepts the connections of one listener, as sockets that do not block.
class Acceptor {
 public:
  using Admit = std::function<void(Descriptor)>;
  // Told an errno when accepting has to pause, and 0 whenever it has caught up.
  using Report = std::function<void(int)>;

  Acceptor(boost::asio::io_context& io, Descriptor listener, std::size_t per_turn, Admit admit,
           Report report)
      : listener_{io, listener.release()},
        pause_{io},
        per_turn_{per_turn},
        admit_{std::move(admit)},
        report_{std::move(report)} {
    await_clients();
  }

 private:
  static constexpr std::chrono::milliseconds kPause{100};

  void await_clients() {
    listener_.async_wait(listener_.wait_read, [this](auto) { accept_some(); });
  }

  void accept_some() {
    for (std::size_t accepted = 0; accepted < per_turn_; ++accepted) {
      Descriptor socket{
          accept4(listener_.native_handle(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
      if (socket.get() >= 0) {
        admit_(std::move(socket));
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
  const Admit admit_;
  const Report report_;
};

}  // namespace cuckood::server
