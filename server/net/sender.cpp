#include "server/net/sender.hpp"

#include <array>

namespace cuckood::server {
namespace {

struct Contiguous {
  std::string_view bytes;

  template <class Visit>
  void for_each_piece(Visit visit) const {
    visit(bytes);
  }
};

// The pieces of one write: as much as a socket's buffer takes.
class Gather {
 public:
  // Adds `count` bytes of a source, from `skip` on.
  template <class Source>
  void add(const Source& source, std::size_t skip, std::size_t count = SIZE_MAX) {
    source.for_each_piece([&](std::string_view piece) {
      if (count == 0 || size_ == pieces_.size()) return false;
      const std::size_t skipped = std::min(skip, piece.size());
      skip -= skipped;
      piece = piece.substr(skipped, count);
      count -= piece.size();
      if (!piece.empty()) add_piece(const_cast<char*>(piece.data()), piece.size());
      return true;
    });
  }

  [[nodiscard]] std::span<iovec> pieces() { return {pieces_.data(), size_}; }

 private:
  // Pages that are neighbours share one.
  void add_piece(char* start, std::size_t bytes) {
    if (start != end_) pieces_[size_++].iov_base = start;
    last_bytes_ = (start == end_ ? last_bytes_ : 0) + bytes;
    pieces_[size_ - 1].iov_len = last_bytes_;
    end_ = start + bytes;
  }

  std::size_t size_ = 0;
  const char* end_ = nullptr;  // Of the last piece.
  std::size_t last_bytes_ = 0;
  std::array<iovec, 128> pieces_;
};

template <class Source>
Gather gather(const Source& bytes, std::size_t bytes_before_shared,
              const store::SharedBytes& shared, std::size_t shared_sent) {
  Gather all;
  all.add(bytes, 0, bytes_before_shared);
  all.add(shared, shared_sent);
  all.add(bytes, bytes_before_shared);
  return all;
}

}  // namespace

std::size_t Sender::advance(std::size_t sent) {
  if (shared_.empty()) return sent;
  const std::size_t before = std::min(sent, bytes_before_shared_);
  const std::size_t within = std::min(sent - before, shared_.size() - shared_sent_);
  bytes_before_shared_ -= before;
  shared_sent_ += within;
  if (shared_sent_ == shared_.size()) shared_ = {};
  return sent - within;
}

Transport::Moved Sender::send(Output& output, Transport& transport) {
  bytes_before_shared_ = output.shared().empty() ? 0 : output.shared_position();
  shared_ = std::move(output.shared());
  shared_sent_ = 0;
  const auto moved = transport.write(
      gather(Contiguous{output.bytes()}, bytes_before_shared_, shared_, 0).pieces());
  if (!moved.is_over) bytes_.append(output.bytes().substr(advance(moved.bytes)));
  return moved;
}

Transport::Moved Sender::send_more(Transport& transport) {
  const auto moved =
      transport.write(gather(bytes_, bytes_before_shared_, shared_, shared_sent_).pieces());
  bytes_.consume(advance(moved.bytes));
  return moved;
}

std::size_t Sender::take(std::span<char> into) {
  Gather all = gather(bytes_, bytes_before_shared_, shared_, shared_sent_);
  std::size_t size = 0;
  for (const iovec piece : all.pieces()) {
    size += std::string_view{static_cast<const char*>(piece.iov_base), piece.iov_len}.copy(
        into.data() + size, into.size() - size);
  }
  bytes_.consume(advance(size));
  return size;
}

}  // namespace cuckood::server
