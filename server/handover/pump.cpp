#include "server/handover/pump.hpp"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <span>
#include <stop_token>
#include <system_error>

namespace cuckood::server {

Pump::Pump()
    : events_{epoll_create1(EPOLL_CLOEXEC)}, wakeups_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)} {
  // Each write is an event, so the count is never read.
  epoll_event event{EPOLLIN | EPOLLET, {}};
  if (epoll_ctl(events_.get(), EPOLL_CTL_ADD, wakeups_.get(), &event) != 0)
    throw std::system_error{EMFILE, std::generic_category()};
}

void Pump::watch(int socket, std::uint32_t tag) {
  epoll_event event{EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, {.u32 = tag}};
  if (epoll_ctl(events_.get(), EPOLL_CTL_ADD, socket, &event) != 0)
    throw std::system_error{errno, std::generic_category()};
}

void Pump::wake() const { eventfd_write(wakeups_.get(), 1); }

void Pump::wait(std::chrono::milliseconds longest, const NoteReady& note_ready) const {
  if (longest.count() == 0 && !note_ready) return;
  std::array<epoll_event, 256> events;
  const int count =
      epoll_wait(events_.get(), events.data(), events.size(), static_cast<int>(longest.count()));
  for (const epoll_event& event : std::span{events}.first(note_ready ? std::max(count, 0) : 0))
    note_ready(event.data.u32);
}

std::jthread Pump::run(const char* name, Step step, NoteReady note_ready) const {
  return std::jthread{[=, this](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), name);
    const std::stop_callback wake_to_stop{stop, [this] { wake(); }};
    while (!stop.stop_requested()) wait(step(), note_ready);
  }};
}

}  // namespace cuckood::server
