#pragma once

#include <sys/inotify.h>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>

#include "server/app/heap_trimmer.hpp"
#include "server/net/workers.hpp"

namespace cuckood::server {

// Has the memory limit follow the container's, on a timer and as soon as that is changed. The same
// timer trims the heap, so that an idle server wakes no more often.
class CeilingWatch {
 public:
  CeilingWatch(boost::asio::io_context& io, MemoryLimit& memory, Workers& workers,
               const std::vector<std::filesystem::path>& limit_files)
      : memory_{memory}, workers_{workers}, timer_{io}, changes_{io} {
    follow();
    // A host has only so many of these. Without one, the timer finds a change a little later.
    const int changes = limit_files.empty() ? -1 : inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (changes < 0) return;
    changes_.assign(changes);
    for (const auto& file : limit_files) inotify_add_watch(changes, file.c_str(), IN_MODIFY);
    await_change();
  }

 private:
  void follow() {
    heap_.trim_if_due();
    timer_.expires_after(memory_.follow());
    if (memory_.sockets() != MemoryLimit::Sockets::kFine) workers_.check_all_connections();
    timer_.async_wait([this](boost::system::error_code is_replaced) {
      if (!is_replaced) follow();
    });
  }

  void await_change() {
    changes_.async_read_some(boost::asio::buffer(events_), [this](auto error, auto) {
      if (error) return;
      follow();
      await_change();
    });
  }

  MemoryLimit& memory_;
  Workers& workers_;
  HeapTrimmer heap_;
  boost::asio::steady_timer timer_;
  boost::asio::posix::stream_descriptor changes_;
  std::array<char, 16 * sizeof(inotify_event)> events_{};
};

}  // namespace cuckood::server
