#include "server/net/workers.hpp"

#include <pthread.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <latch>
#include <thread>
#include <unordered_map>
#include <vector>

#include "server/net/connection.hpp"
#include "server/net/tls_transport.hpp"

namespace cuckood::server {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using Watcher = asio::posix::basic_stream_descriptor<asio::io_context::executor_type>;

constexpr auto kCheckInterval = 50ms;
constexpr auto kIdleCheckInterval = 500ms;
constexpr auto kGracePeriod = 3s;

// A connection, and which of its waits are under way.
struct WatchedConnection {
  WatchedConnection(asio::io_context& io, int socket) : watcher{io.get_executor(), socket} {}
  ~WatchedConnection() { close(); }

  // The connection owns the socket, so Asio must let go of it first.
  void close() {
    if (watcher.is_open()) watcher.release();
    connection.reset();
    alarm.reset();
  }

  Watcher watcher;
  std::optional<Connection> connection;
  bool awaits_readable = false;
  bool awaits_writable = false;
  bool awaits_turn = false;
  bool awaits_check = false;
  std::unique_ptr<asio::steady_timer> alarm;
  store::Tick alarm_at = store::kNeverTick;
};
using WatchedPointer = std::shared_ptr<WatchedConnection>;

}  // namespace

class Workers::Worker {
 public:
  Worker(Service& service, std::size_t number, SeeOff see_off)
      : service_{service},
        see_off_{std::move(see_off)},
        buffers_{service.counts.of_thread(number)} {
    if (service.options.idle_seconds != 0) check_idle_later();
    thread_ = std::jthread{[this] {
      pthread_setname_np(pthread_self(), "worker");
      run();
      for (const WatchedPointer& watched : all_connections()) watched->close();
    }};
  }

  void adopt(Traveller traveller) {
    asio::post(io_,
               [this, traveller = std::move(traveller)]() mutable { open(std::move(traveller)); });
  }

  void interrupt(const std::shared_ptr<std::latch>& interrupted) {
    asio::post(io_, [this, interrupted] {
      interrupted->count_down();
      // Those that have just been heard from are the most likely to be waiting.
      std::vector<WatchedPointer> all = all_connections();
      std::ranges::sort(all, std::greater{},
                        [](const auto& each) { return each->connection->last_active(); });
      for (const WatchedPointer& watched : all) give_turn(watched);
    });
  }

  void check_all_soon() {
    asio::post(io_, [this] { check_all(); });
  }

  void drain() {
    asio::post(io_, [this] {
      is_draining_ = true;
      idle_timer_.expires_after(kGracePeriod);
      idle_timer_.async_wait([this](auto) { io_.stop(); });
      for (const WatchedPointer& watched : all_connections()) {
        watched->connection->drain();
        give_turn(watched);
      }
      if (connections_.empty()) io_.stop();
    });
  }

  // Returns the number of answers to wait for. At most one ping is in the queue.
  std::uint64_t ping() {
    const std::uint64_t awaited = answers_ + 1;
    if (std::exchange(pings_, awaited) != awaited) asio::post(io_, [this] { ++answers_; });
    return awaited;
  }
  [[nodiscard]] std::uint64_t answers() const { return answers_; }

 private:
  // Connections catch their own errors. This is for those in between, such as in opening one.
  void run() {
    while (!io_.stopped()) {
      try {
        io_.run();
      } catch (const std::exception& error) {
        log(Level::kError, "a worker met an error, and goes on: {}", error.what());
      }
    }
  }

  void open(Traveller traveller) {
    const Client& client = *traveller.client;
    const int socket = client.socket();
    const auto watched = std::make_shared<WatchedConnection>(io_, socket);
    const auto wake = [this, weak = std::weak_ptr{watched}] {
      asio::post(io_, [this, weak] {
        if (const WatchedPointer woken = weak.lock()) give_turn(woken);
      });
    };
    traveller.transport =
        client.kind.encryption == Encryption::kNone
            ? std::make_unique<SocketTransport>(socket)
            : std::make_unique<TlsTransport>(service_, buffers_.workspace.counts, client);
    watched->connection.emplace(service_, buffers_, std::move(traveller), wake);
    connections_.emplace(socket, watched);
    give_turn(watched);
  }

  void give_turn(const WatchedPointer& watched) {
    if (!watched->connection) return;
    watched->connection->take_turn();
    arrange(watched);
  }

  void check(const WatchedPointer& watched, store::Now now) {
    if (!watched->connection) return;
    watched->connection->check(now);
    arrange(watched);
  }

  auto turn_after(const WatchedPointer& watched, bool WatchedConnection::* awaits) {
    (*watched).*awaits = true;
    return [this, watched, awaits](auto&&... /*error*/) {
      (*watched).*awaits = false;
      give_turn(watched);
    };
  }

  void arrange(const WatchedPointer& watched) {
    if (const auto state = watched->connection->state(); state >= Connection::State::kLeaving) {
      connections_.erase(watched->connection->socket());
      watched->watcher.release();
      if (state == Connection::State::kLeaving) see_off_(watched->connection->leave());
      watched->close();
      if (is_draining_ && connections_.empty()) io_.stop();
      return;
    }
    const Connection::Wants wants = watched->connection->wants();
    if (wants.readable && !watched->awaits_readable) {
      watched->watcher.async_wait(Watcher::wait_read,
                                  turn_after(watched, &WatchedConnection::awaits_readable));
    }
    if (wants.writable && !watched->awaits_writable) {
      watched->watcher.async_wait(Watcher::wait_write,
                                  turn_after(watched, &WatchedConnection::awaits_writable));
    }
    if (wants.another_turn && !watched->awaits_turn)
      asio::post(io_, turn_after(watched, &WatchedConnection::awaits_turn));
    if (wants.checks && !watched->awaits_check) check_later(watched);
    // An earlier alarm is left as it is, since a turn does no harm.
    if (watched->connection->wake_at() < watched->alarm_at) set_alarm(watched);
  }

  void set_alarm(const WatchedPointer& watched) {
    const store::Tick due = watched->alarm_at = watched->connection->wake_at();
    const store::Tick ticks = due - std::min(due, service_.clock.read().tick);
    const std::chrono::milliseconds delay{ticks * store::kMillisecondsPerTick};
    watched->alarm = std::make_unique<asio::steady_timer>(io_, delay);
    watched->alarm->async_wait([this, watched](boost::system::error_code is_replaced) {
      if (is_replaced) return;
      watched->alarm_at = store::kNeverTick;
      give_turn(watched);
    });
  }

  // The timer runs only while some connection wants it, so an idle worker sleeps.
  void check_later(const WatchedPointer& watched) {
    watched->awaits_check = true;
    to_check_.push_back(watched);
    if (to_check_.size() > 1) return;
    check_timer_.expires_after(kCheckInterval);
    check_timer_.async_wait([this](auto) {
      const store::Now now = service_.clock.read();
      for (const WatchedPointer& due : std::exchange(to_check_, {})) {
        due->awaits_check = false;
        check(due, now);
      }
    });
  }

  void check_idle_later() {
    idle_timer_.expires_after(kIdleCheckInterval);
    idle_timer_.async_wait([this](auto) {
      if (is_draining_) return;
      check_all();
      check_idle_later();
    });
  }

  void check_all() {
    const store::Now now = service_.clock.read();
    for (const WatchedPointer& watched : all_connections()) check(watched, now);
  }

  // A copy, since a turn may close its connection.
  [[nodiscard]] std::vector<WatchedPointer> all_connections() const {
    std::vector<WatchedPointer> all;
    all.reserve(connections_.size());
    for (const auto& [socket, watched] : connections_) all.push_back(watched);
    return all;
  }

  Service& service_;
  const SeeOff see_off_;
  WorkerBuffers buffers_;
  // Other threads only post to it, so its sockets need no locks.
  asio::io_context io_{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{io_.get_executor()};
  asio::steady_timer check_timer_{io_};
  asio::steady_timer idle_timer_{io_};
  std::unordered_map<int, WatchedPointer> connections_;
  std::vector<WatchedPointer> to_check_;
  bool is_draining_ = false;
  std::uint64_t pings_ = 0;  // The pinging thread's own.
  std::atomic<std::uint64_t> answers_{0};
  std::jthread thread_;
};

Workers::Workers(Service& service, const SeeOff& see_off) {
  for (std::size_t number = 0; number < service.options.threads; ++number) {
    workers_.push_back(std::make_unique<Worker>(service, number, see_off));
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): with no memory even to stop them, we abort.
Workers::~Workers() {
  for (const auto& worker : workers_) worker->drain();
}

void Workers::adopt(Traveller traveller) {
  workers_[adopted_++ % workers_.size()]->adopt(std::move(traveller));
}

void Workers::interrupt() {
  const auto interrupted = std::make_shared<std::latch>(std::ssize(workers_));
  for (const auto& worker : workers_) worker->interrupt(interrupted);
  interrupted->wait();
}

void Workers::check_all_connections() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_check_at_) return;
  next_check_at_ = now + kCheckInterval;
  for (const auto& worker : workers_) worker->check_all_soon();
}

Workers::Ping Workers::ping() const {
  Ping awaited;
  for (const auto& worker : workers_) awaited.push_back(worker->ping());
  return awaited;
}

bool Workers::have_all_answered(const Ping& ping) const {
  return std::ranges::equal(workers_, ping, std::greater_equal{}, &Worker::answers);
}

}  // namespace cuckood::server
