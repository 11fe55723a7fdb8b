#include "server/app/moving_in.hpp"

#include "protocol/tls/client_side.hpp"
#include "server/net/outgoing_transport.hpp"
#include "server/os/log.hpp"
#include "server/security/users.hpp"

namespace cuckood::server {
namespace {

using namespace std::chrono_literals;

std::string read_login(const std::string& path) try {
  return path.empty() ? "" : Users::first_login_in(path);
} catch (const StartError& error) {
  throw StartError{fmt::format("--move-login {}: {}", in_quotes(path), error.what())};
}

}  // namespace

MovingIn::MovingIn(Service& service)
    : options_{service.options.move},
      move_{service, [this] { pump_.wake(); }, [this] { return dial(); },
            read_login(options_.login_file)} {
  service.move->send_soon = [this] { send_from_worker(); };
  if (addresses_.empty())
    throw StartError{
        fmt::format("--move-from {}: that name is not known", in_quotes(options_.from.text))};
  if (!options_.uses_tls()) return;
  try {
    tls_ = protocol::make_client_context(options_.ca_file, options_.certificate_file,
                                         options_.key_file);
  } catch (const protocol::BadTlsFile& bad) {
    throw StartError{fmt::format("--move-tls cannot use the {} in {}: {}", bad.what,
                                 in_quotes(bad.path), bad.why)};
  }
  SSL_CTX_set_mode(tls_.get(), SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  if (!open_session()) throw StartError{"--move-tls needs a name to check; give --move-tls-name"};
}

protocol::TlsSessionPointer MovingIn::open_session() const {
  protocol::TlsSessionPointer session{SSL_new(tls_.get())};
  if (!session) throw std::bad_alloc{};
  const bool names_host = options_.server_name.empty() && options_.from.tcp;
  if (!protocol::expect_name(session.get(),
                             names_host ? options_.from.tcp->host : options_.server_name))
    session.reset();
  return session;
}

// All links go to one address, which changes only while the first of them fails.
moving::Dialled MovingIn::dial() {
  if (move_.phase() == moving::Phase::kNone && !move_.source().answers())
    next_address_ = move_.source().failures_in_a_row() % addresses_.size();
  auto transport = std::make_unique<OutgoingTransport>(addresses_[next_address_],
                                                       tls_ ? open_session() : nullptr);
  const OutgoingTransport& made = *transport;
  if (made.why_it_ended().empty()) pump_.watch(made.socket());
  return {std::move(transport), local_address(made.socket()),
          [&made] { return made.why_it_ended(); }};
}

// Waking another thread can take as long as memcached's answer.
void MovingIn::send_from_worker() {
  const std::unique_lock lock{mutex_, std::try_to_lock};
  if (!lock || !move_.send()) pump_.wake();
}

std::chrono::milliseconds MovingIn::step() {
  const std::scoped_lock lock{mutex_};
  const moving::Instant now = std::chrono::steady_clock::now();
  const std::optional<moving::Instant> again_at = move_.step(now);
  return again_at ? std::min(ceil<std::chrono::milliseconds>(*again_at - now), Pump::kLongestWait)
                  : Pump::kLongestWait;
}

void MovingIn::meet() {
  const auto give_up_at = std::chrono::steady_clock::now() + 6s;
  const moving::Source& source = move_.source();
  for (auto wait = 0ms; move_.phase() == moving::Phase::kNone; wait = step()) {
    if (source.failures_in_a_row() < 3 * addresses_.size() &&
        std::chrono::steady_clock::now() < give_up_at) {
      pump_.wait(wait);
      continue;
    }
    const std::string& why = source.trouble();
    const std::string_view hint =
        why.ends_with("refused") ? ". If the move has finished, remove --move-from"
        : why == "it hung up" || why.ends_with("reset by peer")
            ? ". It may need --move-tls, or speak only the binary protocol, as with -S"
            : "";
    throw StartError{fmt::format("cannot follow the memcached at {}, since {}{}",
                                 in_quotes(options_.from.text), why, hint)};
  }
}

}  // namespace cuckood::server
