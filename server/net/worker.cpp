#include "server/net/worker.hpp"

#include <pthread.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <thread>
#include <unordered_map>
#include <vector>

#include "server/net/connection.hpp"

namespace cuckood::server {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using Watcher = asio::posix::basic_stream_descriptor<asio::io_context::executor_type>;

constexpr auto kCheckInterval = 50ms;
constexpr auto kIdleCheckInterval = 500ms;
constexpr auto kGracePeriod = 3s;

// A connection, and which of its waits are under way.
struct Seat {
  Seat(asio::io_context& io, int socket) : watcher{io.get_executor(), socket} {}
  ~Seat() { vacate(); }

  // The connection owns the socket, so Asio must let go of it first.
  void vacate() {
    if (watcher.is_open()) watcher.release();
    connection.reset();
  }

  Watcher watcher;
  std::optional<Connection> connection;
  bool awaits_readable = false;
  bool awaits_writable = false;
  bool awaits_turn = false;
  bool awaits_check = false;
};
using SeatPointer = std::shared_ptr<Seat>;

}  // namespace

class Worker::Loop {
 public:
  Loop(Service& service, std::size_t number)
      : service_{service}, buffers_{service.counters.of_thread(number)} {
    if (service.options.idle_timeout != 0s) check_idle_later();
    thread_ = std::jthread{[this] {
      pthread_setname_np(pthread_self(), "worker");
      io_.run();
      for (const SeatPointer& seat : all_seats()) seat->vacate();
    }};
  }

  void adopt(std::unique_ptr<Client> client) {
    asio::post(io_, [this, client = std::move(client)]() mutable { seat(std::move(client)); });
  }

  void drain() {
    asio::post(io_, [this] {
      is_draining_ = true;
      idle_timer_.expires_after(kGracePeriod);
      idle_timer_.async_wait([this](auto) { io_.stop(); });
      for (const SeatPointer& seat : all_seats()) {
        seat->connection->drain();
        give_turn(seat);
      }
      if (seats_.empty()) io_.stop();
    });
  }

 private:
  void seat(std::unique_ptr<Client> client) {
    const int socket = client->socket();
    const auto seat = std::make_shared<Seat>(io_, socket);
    const auto wake = [this, weak = std::weak_ptr{seat}] {
      asio::post(io_, [this, weak] {
        if (const SeatPointer woken = weak.lock()) give_turn(woken);
      });
    };
    seat->connection.emplace(service_, buffers_, std::move(client), wake);
    seats_.emplace(socket, seat);
    give_turn(seat);
  }

  void give_turn(const SeatPointer& seat) {
    if (seat->connection) arrange(seat, seat->connection->take_turn());
  }

  void check(const SeatPointer& seat, store::Now now) {
    if (seat->connection) arrange(seat, seat->connection->check(now));
  }

  auto turn_after(const SeatPointer& seat, bool Seat::* awaits) {
    (*seat).*awaits = true;
    return [this, seat, awaits](auto&&... /*error*/) {
      (*seat).*awaits = false;
      give_turn(seat);
    };
  }

  void arrange(const SeatPointer& seat, Connection::Wants wants) {
    if (wants.close) {
      seats_.erase(seat->connection->socket());
      seat->vacate();
      if (is_draining_ && seats_.empty()) io_.stop();
      return;
    }
    if (wants.readable && !seat->awaits_readable) {
      seat->watcher.async_wait(Watcher::wait_read, turn_after(seat, &Seat::awaits_readable));
    }
    if (wants.writable && !seat->awaits_writable) {
      seat->watcher.async_wait(Watcher::wait_write, turn_after(seat, &Seat::awaits_writable));
    }
    if (wants.another_turn && !seat->awaits_turn)
      asio::post(io_, turn_after(seat, &Seat::awaits_turn));
    if (wants.checks && !seat->awaits_check) check_later(seat);
  }

  // The timer runs only while some connection wants it, so an idle worker sleeps.
  void check_later(const SeatPointer& seat) {
    seat->awaits_check = true;
    to_check_.push_back(seat);
    if (to_check_.size() > 1) return;
    check_timer_.expires_after(kCheckInterval);
    check_timer_.async_wait([this](auto) {
      service_.transfers.reconsider();
      const store::Now now = service_.clock.read();
      for (const SeatPointer& due : std::exchange(to_check_, {})) {
        due->awaits_check = false;
        check(due, now);
      }
    });
  }

  void check_idle_later() {
    idle_timer_.expires_after(kIdleCheckInterval);
    idle_timer_.async_wait([this](auto) {
      if (is_draining_) return;
      const store::Now now = service_.clock.read();
      for (const SeatPointer& seat : all_seats()) check(seat, now);
      check_idle_later();
    });
  }

  // A copy, since a turn may close its connection.
  [[nodiscard]] std::vector<SeatPointer> all_seats() const {
    std::vector<SeatPointer> seats;
    seats.reserve(seats_.size());
    for (const auto& [socket, seat] : seats_) seats.push_back(seat);
    return seats;
  }

  Service& service_;
  WorkerBuffers buffers_;
  // Other threads only post to it, so its sockets need no locks.
  asio::io_context io_{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{io_.get_executor()};
  asio::steady_timer check_timer_{io_};
  asio::steady_timer idle_timer_{io_};
  std::unordered_map<int, SeatPointer> seats_;
  std::vector<SeatPointer> to_check_;
  bool is_draining_ = false;
  std::jthread thread_;
};

Worker::Worker(Service& service, std::size_t number)
    : loop_{std::make_unique<Loop>(service, number)} {}

Worker::~Worker() = default;

void Worker::adopt(std::unique_ptr<Client> client) { loop_->adopt(std::move(client)); }

void Worker::drain() { loop_->drain(); }

}  // namespace cuckood::server
