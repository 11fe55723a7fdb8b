#include "server/net/metrics_endpoint.hpp"

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <deque>
#include <list>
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

HttpResponse answer(const HttpRequest& request, MetricsPage& page) {
  if (request.method() != http::verb::get && request.method() != http::verb::head) {
    return make_response(http::status::method_not_allowed, "only GET and HEAD are served\n");
  }
  const std::string_view path = request.target().substr(0, request.target().find('?'));
  if (path == "/healthz") return make_response(http::status::ok, "ok\n");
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
  Exchange(Protocol::socket socket, MetricsPage& page)
      : socket_{std::move(socket)}, deadline_{socket_.get_executor()}, page_{page} {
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
    response_ = error ? refuse(error) : answer(parser_.get(), page_);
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
  MetricsPage& page_;
  boost::beast::flat_buffer input_{kMaxRequestBytes};
  http::request_parser<http::empty_body> parser_;
  HttpResponse response_;
  Error ignored_;
};

void serve_until(const std::stop_token& stop, Service& service,
                 std::vector<ListeningSocket> listeners) {
  MetricsPage page{service};
  asio::io_context io{1};
  std::deque<std::weak_ptr<Exchange>> exchanges;  // Oldest first.
  const auto admit = [&](Descriptor socket) {
    std::erase_if(exchanges, [](const auto& exchange) { return exchange.expired(); });
    if (exchanges.size() == kMaxMetricsConnections) {
      exchanges.front().lock()->close();
      exchanges.pop_front();
    }
    // Reading and writing need no address family, so none is looked up.
    const auto exchange = std::make_shared<Exchange>(
        Protocol::socket{io, Protocol{AF_UNSPEC, 0}, socket.release()}, page);
    exchanges.push_back(exchange);
    exchange->start();
  };
  // One a turn, or a burst would close requests that have not yet been read.
  std::list<Acceptor> acceptors;
  for (auto& each : listeners)
    acceptors.emplace_back(io, std::move(each.socket), 1, admit, [](int) {});
  const std::stop_callback stop_serving{stop, [&] { io.stop(); }};
  io.run();
}

}  // namespace

std::jthread serve_metrics(Service& service, std::vector<ListeningSocket> listeners) {
  return std::jthread{serve_until, std::ref(service), std::move(listeners)};
}

}  // namespace cuckood::server
