#include "server/net/tls_stream.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace cuckood::server {
namespace {

using protocol::kMaxTlsRecordBytes;

// Drops bytes from the front of the first piece, and the piece if that is all of it.
void advance(std::span<iovec>& pieces, std::size_t count) {
  iovec& piece = pieces.front();
  piece = {static_cast<char*>(piece.iov_base) + count, piece.iov_len - count};
  if (piece.iov_len == 0) pieces = pieces.subspan(1);
}

// Takes a record's worth of bytes from the front of `pieces`. They are put together in `record` if
// they do not lie together.
std::string_view take_record(std::span<char> record, std::span<iovec>& pieces) {
  if (const iovec first = pieces.front(); first.iov_len >= record.size() || pieces.size() == 1) {
    const std::string_view whole{static_cast<char*>(first.iov_base),
                                 std::min(first.iov_len, record.size())};
    advance(pieces, whole.size());
    return whole;
  }
  std::size_t size = 0;
  while (!pieces.empty() && size < record.size()) {
    const std::size_t taken = std::min(pieces.front().iov_len, record.size() - size);
    std::copy_n(static_cast<const char*>(pieces.front().iov_base), taken, record.data() + size);
    size += taken;
    advance(pieces, taken);
  }
  return {record.data(), size};
}

}  // namespace

// The last message of a TLS 1.3 handshake has no reply, and neither has a part of a record.
void TlsStream::acknowledge_input() {
  if (!session_) return;
  const std::uint64_t bytes_read = BIO_number_read(SSL_get_rbio(session_.get()));
  owes_acknowledgement_ = std::exchange(bytes_acknowledged_, bytes_read) != bytes_read;
  SocketTransport::acknowledge_input();
}

Transport::Moved TlsStream::read(std::span<iovec> pieces) {
  if (state_ == State::kPlain) return SocketTransport::read(pieces);
  std::size_t total = 0;
  while (state_ == State::kOpen && !pieces.empty()) {
    const iovec piece = pieces.front();
    std::size_t size = 0;
    if (SSL_read_ex(session_.get(), piece.iov_base, piece.iov_len, &size) != 1) {
      const int error = explain(0);
      // What is buffered is at most a part of a record, whose rest is yet to come.
      const bool must_write = error == SSL_ERROR_WANT_WRITE;
      read_needs_ = must_write ? ReadNeeds::kWritableSocket : ReadNeeds::kReadableSocket;
      return {total, error != SSL_ERROR_WANT_READ && !must_write};
    }
    total += size;
    advance(pieces, size);
    const bool has_more = SSL_has_pending(session_.get()) == 1;
    read_needs_ = has_more ? ReadNeeds::kNothing : ReadNeeds::kReadableSocket;
    // After a short record the socket is likely empty, and asking it would waste a system call.
    if (!has_more && total < kMaxTlsRecordBytes) break;
  }
  return {total, state_ == State::kFailed};
}

Transport::Moved TlsStream::write(std::span<iovec> pieces) {
  if (state_ == State::kPlain) return SocketTransport::write(pieces);
  std::array<char, kMaxTlsRecordBytes> record;
  std::size_t total = 0;
  while (state_ == State::kOpen && !pieces.empty()) {
    std::size_t size = 0;
    const std::string_view bytes = take_record(record, pieces);
    if (SSL_write_ex(session_.get(), bytes.data(), bytes.size(), &size) != 1) {
      return {total, explain(0) != SSL_ERROR_WANT_WRITE};
    }
    bytes_acknowledged_ = BIO_number_read(SSL_get_rbio(session_.get()));
    total += size;
  }
  return {total, state_ == State::kFailed};
}

int TlsStream::explain(int returned) {
  const int error = SSL_get_error(session_.get(), returned);
  if (error == SSL_ERROR_SSL || (error == SSL_ERROR_SYSCALL && is_shaking_hands())) {
    const long verdict = SSL_get_verify_result(session_.get());
    fail(verdict != X509_V_OK ? X509_verify_cert_error_string(verdict)
                              : protocol::take_tls_error());
  } else if (error == SSL_ERROR_SYSCALL) {
    state_ = State::kFailed;  // A reset, which is no fault of TLS.
  }
  // What is left in the thread's queue would be blamed on the next connection.
  ERR_clear_error();
  return error;
}

}  // namespace cuckood::server
