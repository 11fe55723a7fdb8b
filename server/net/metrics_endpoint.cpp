#include "server/net/metrics_endpoint.hpp"

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <deque>
#include <list>
#include <stop_token>
#include <tuple>

#include "server/net/acceptor.hpp"
#include "server/report/metrics_page.hpp"

namespace cuckood::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Error = boost::system::error_code;
using Protocol = asio::generic::stream_protocol;
using HttpRequest = http::request<http::empty_body>;
using HttpResponse = http::response<http::string_body>;

constexpr std::uint32_t kMaxRequestBytes = 8 * 1024;
constexpr std::chrono::seconds kMaxConnectionTime{5};
constexpr std::chrono::seconds kLongestWaitForWorkers{2};

HttpResponse make_response(http::status status, std::string body,
                           std::string_view type = "text/plain") {
  constexpr unsigned kHttp11 = 11;
  HttpResponse response{status, kHttp11, std::move(body)};
  response.set(http::field::content_type, type);
  response.set(http::field::allow, "GET, HEAD");
  response.keep_alive(false);
  response.prepare_payload();
  return response;
}

// Nothing if the answer is the health of the workers.
std::optional<HttpResponse> answer(const HttpRequest& request, MetricsPage& page) {
  if (request.method() != http::verb::get && request.method() != http::verb::head) {
    return make_response(http::status::method_not_allowed, "only GET and HEAD are served\n");
  }
  const std::string_view path = request.target().substr(0, request.target().find('?'));
  if (path == "/healthz") return std::nullopt;
  if (path == "/metrics") {
    return make_response(http::status::ok, page.render(), MetricsPage::kContentType);
  }
  return make_response(http::status::not_found, "only /metrics and /healthz are here\n");
}

HttpResponse refuse(Error error) {
  return error == http::error::header_limit || error == http::error::buffer_overflow
             ? make_response(http::status::request_header_fields_too_large, "request too long\n")
             : make_response(http::status::bad_request, "not an HTTP request\n");
}

// One request and its response. It lives for as long as a read or a write is under way.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Protocol::socket socket, MetricsPage& page, const Workers& workers)
      : socket_{std::move(socket)},
        deadline_{socket_.get_executor()},
        pause_{socket_.get_executor()},
        page_{page},
        workers_{workers} {
    parser_.header_limit(kMaxRequestBytes);
  }

  void start() {
    deadline_.expires_after(kMaxConnectionTime);
    deadline_.async_wait([weak = weak_from_this()](Error) {
      if (const auto self = weak.lock()) self->close();
    });
    http::async_read_header(
        socket_, input_, parser_,
        [self = shared_from_this()](Error error, std::size_t) { self->respond(error); });
  }

  void close() { std::ignore = socket_.close(ignored_); }

 private:
  void respond(Error error) {
    if (auto response = error ? refuse(error) : answer(parser_.get(), page_))
      return send(std::move(*response));
    const Workers::Ping ping = workers_.ping();
    // The usual short wait is made here, or a burst of probes would close each other.
    for (int waits = 0; waits < 100 && !workers_.have_all_answered(ping); ++waits) {
      std::this_thread::sleep_for(std::chrono::microseconds{500});
    }
    report_health(ping, std::chrono::steady_clock::now() + kLongestWaitForWorkers);
  }

  void report_health(const Workers::Ping& ping, std::chrono::steady_clock::time_point give_up_at) {
    if (workers_.have_all_answered(ping)) return send(make_response(http::status::ok, "ok\n"));
    if (std::chrono::steady_clock::now() >= give_up_at) {
      return send(
          make_response(http::status::service_unavailable, "a worker thread does not answer\n"));
    }
    pause_.expires_after(std::chrono::milliseconds{2});
    pause_.async_wait([self = shared_from_this(), ping, give_up_at](Error) {
      self->report_health(ping, give_up_at);
    });
  }

  void send(HttpResponse response) {
    response_ = std::move(response);
    if (parser_.get().method() == http::verb::head) response_.body().clear();
    http::async_write(socket_, response_, [self = shared_from_this()](Error, std::size_t) {
      std::ignore = self->socket_.shutdown(Protocol::socket::shutdown_send, self->ignored_);
      self->discard_input();
    });
  }

  // Closing with input unread would reset the connection, and the response might be lost.
  void discard_input() {
    input_.clear();
    socket_.async_read_some(input_.prepare(input_.max_size()),
                            [self = shared_from_this()](Error error, std::size_t) {
                              if (!error) self->discard_input();
                            });
  }

  Protocol::socket socket_;
  asio::steady_timer deadline_;
  asio::steady_timer pause_;
  MetricsPage& page_;
  const Workers& workers_;
  boost::beast::flat_buffer input_{kMaxRequestBytes};
  http::request_parser<http::empty_body> parser_;
  HttpResponse response_;
  Error ignored_;
};

void serve_until(const std::stop_token& stop, Service& service, const Workers& workers,
                 std::span<const ListeningSocket> listeners) {
  MetricsPage page{service};
  asio::io_context io{1};
  std::deque<std::weak_ptr<Exchange>> exchanges;  // Oldest first.
  const auto admit = [&](Descriptor socket, bool can_stay) {
    if (!can_stay) return;
    std::erase_if(exchanges, [](const auto& exchange) { return exchange.expired(); });
    if (exchanges.size() == kMaxMetricsConnections) {
      exchanges.front().lock()->close();
      exchanges.pop_front();
    }
    // Reading and writing need no address family, so none is looked up.
    const auto exchange = std::make_shared<Exchange>(
        Protocol::socket{io, Protocol{AF_UNSPEC, 0}, socket.release()}, page, workers);
    exchanges.push_back(exchange);
    exchange->start();
  };
  // One a turn, or a burst would close requests that have not yet been read.
  std::list<Acceptor> acceptors;
  for (const ListeningSocket& each : listeners)
    acceptors.emplace_back(io, each.socket, 1, admit, [](int) {});
  const std::stop_callback stop_serving{stop, [&] { io.stop(); }};
  io.run();
}

}  // namespace

std::jthread serve_metrics(Service& service, const Workers& workers,
                           std::span<const ListeningSocket> listeners) {
  return std::jthread{serve_until, std::ref(service), std::cref(workers), listeners};
}

}  // namespace cuckood::server
