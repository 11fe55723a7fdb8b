#pragma once

#include <array>
#include <span>
#include <string_view>

#include "store/engine/engine.hpp"

namespace cuckood::store {

// A queue of bytes in the store's pages, so that the memory limit pays for what is on its way to
// or from a client. Not thread-safe. Appending may evict, so hold no shard's lock unless the room
// has been reserved.
class PageBuffer {
 public:
  explicit PageBuffer(Engine& engine) : engine_{engine}, pool_{engine.shared().pool} {}
  ~PageBuffer() { clear(); }
  PageBuffer(PageBuffer&& other) noexcept
      : engine_{other.engine_},
        pool_{other.pool_},
        pages_{other.pages_.take()},
        reserved_{other.reserved_.take()},
        consumed_{std::exchange(other.consumed_, 0)},
        size_{std::exchange(other.size_, 0)} {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  // For bytes that the server is already bound to keep.
  void append(std::string_view bytes) { static_cast<void>(append(bytes, false)); }
  // For a value to be stored. Returns false, having taken only part, if the store is full and may
  // not evict.
  [[nodiscard]] bool try_append(std::string_view bytes) { return append(bytes, true); }

  // Takes pages until capacity() is that much, so that appending up to it takes none. Returns false
  // as try_append() does. For these three, nothing may have been consumed.
  [[nodiscard]] bool try_reserve(std::size_t bytes);
  [[nodiscard]] std::size_t capacity() const { return (pages_.size + reserved_.size) * kPageBytes; }
  // Empties the buffer, and keeps its capacity.
  void rewind();

  // Like try_append(), for a source that can write into the pages itself. Calls fill(room, size)
  // once, with up to `most` bytes of room in pieces; it returns how many it wrote, as does this.
  static constexpr std::size_t kMaxRoomPieces = 33;  // A value of 1 MiB, in one read.
  template <class Fill>
  std::size_t append_in_place(std::size_t most, Fill fill) {
    std::array<std::span<char>, kMaxRoomPieces> room;
    std::size_t pieces = 0;
    std::size_t room_bytes = 0;
    reserve_in_order(std::min(most, (room.size() - 1) * kPageBytes));
    for (std::size_t pages = 0; pages < room.size() && room_bytes < most; ++pages) {
      std::span<char> piece = room_at(size_ + room_bytes, true);
      if (piece.empty()) break;
      piece = piece.first(std::min(piece.size(), most - room_bytes));
      room_bytes += piece.size();
      if (pieces != 0 && room[pieces - 1].data() + room[pieces - 1].size() == piece.data()) {
        --pieces;
        piece = {room[pieces].data(), room[pieces].size() + piece.size()};
      }
      room[pieces++] = piece;
    }
    const std::size_t written = fill(std::span{room}.first(pieces), room_bytes);
    size_ += written;
    release_unused_room();
    return written;
  }

  // Calls visit(std::string_view) with each piece in order, while it returns true.
  template <class Visit>
  void for_each_piece(Visit visit) const {
    std::size_t offset = consumed_;
    std::size_t left = size_;
    for (PageId page = pages_.first; left != 0; page = pool_[page].next, offset = 0) {
      const std::size_t length = std::min(left, kPageBytes - offset);
      if (!visit(std::string_view{pool_.bytes(page) + offset, length})) return;
      left -= length;
    }
  }
  void consume(std::size_t bytes);
  void clear();

  // Hands over the full pages without copying. The tail stays here until the buffer is next
  // changed. Nothing may have been consumed.
  [[nodiscard]] Value take_value();

 private:
  [[nodiscard]] bool append(std::string_view bytes, bool may_refuse);
  // The rest of the page for the byte at `position`, which is in the last page or starts a new one.
  // Empty if the page is refused.
  [[nodiscard]] std::span<char> room_at(std::size_t position, bool may_refuse);
  void reserve_in_order(std::size_t more_bytes);
  void release_unused_room();
  void release(PageList pages);

  Engine& engine_;
  PagePool& pool_;
  PageList pages_;
  PageList reserved_;
  std::size_t consumed_ = 0;  // From the first page.
  std::size_t size_ = 0;
};

}  // namespace cuckood::store
