#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

// The messages between two servers: a byte for the kind, 32 bits for the size, and the body.
// Numbers are little-endian.

namespace cuckood::store {

inline constexpr std::size_t kFrameHeadBytes = 5;
inline constexpr std::size_t kMaxFrameBodyBytes = 256 * 1024;

class Malformed : public std::runtime_error {
 public:
  Malformed() : std::runtime_error{"it sent something that makes no sense"} {}
};

// One that has been received. Its body is read from the front. Everything throws Malformed.
class Frame {
 public:
  // Takes one from the front of the input, if all of it is there.
  [[nodiscard]] static std::optional<Frame> take_from(std::string_view& input) {
    if (input.size() < kFrameHeadBytes) return std::nullopt;
    Frame frame{input};
    frame.kind_ = frame.take<std::uint8_t>();
    const auto size = frame.take<std::uint32_t>();
    if (size > kMaxFrameBodyBytes) throw Malformed{};
    if (size > frame.size()) return std::nullopt;
    frame.body_ = frame.body_.substr(0, size);
    input.remove_prefix(kFrameHeadBytes + size);
    return frame;
  }

  template <class Kind>
  [[nodiscard]] Kind kind() const {
    return static_cast<Kind>(kind_);
  }
  // Of what has not been taken.
  [[nodiscard]] std::size_t size() const { return body_.size(); }

  [[nodiscard]] std::string_view take_bytes(std::size_t count) {
    if (count > size()) throw Malformed{};
    const std::string_view bytes = body_.substr(0, count);
    body_.remove_prefix(count);
    return bytes;
  }
  [[nodiscard]] std::string_view take_rest() { return take_bytes(size()); }
  [[nodiscard]] std::string_view take_text() { return take_bytes(take<std::uint16_t>()); }
  template <class Plain>
  [[nodiscard]] Plain take() {
    Plain plain;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the view has that size.
    std::memcpy(&plain, take_bytes(sizeof plain).data(), sizeof plain);
    return plain;
  }

 private:
  explicit Frame(std::string_view body) : body_{body} {}

  std::uint8_t kind_ = 0;
  std::string_view body_;
};

// Appends one to a string. Nothing else may append to that until this has gone.
class FrameWriter {
 public:
  template <class Kind>
  FrameWriter(std::string& out, Kind kind) : out_{out}, start_{out.size()} {
    put(static_cast<std::uint8_t>(kind)).put(std::uint32_t{0});
  }
  ~FrameWriter() {
    const auto size = static_cast<std::uint32_t>(out_.size() - start_ - kFrameHeadBytes);
    std::memcpy(&out_[start_ + 1], &size, sizeof size);
  }
  FrameWriter(const FrameWriter&) = delete;
  FrameWriter& operator=(const FrameWriter&) = delete;

  FrameWriter& put_bytes(std::string_view bytes) { return out_ += bytes, *this; }
  FrameWriter& put_text(std::string_view text) {
    text = text.substr(0, UINT16_MAX);
    return put(static_cast<std::uint16_t>(text.size())).put_bytes(text);
  }
  template <class Plain>
  FrameWriter& put(const Plain& plain) {
    return put_bytes({reinterpret_cast<const char*>(&plain), sizeof plain});
  }

 private:
  std::string& out_;
  const std::size_t start_;
};

// For one with no body.
template <class Kind>
void write_frame(std::string& out, Kind kind) {
  const FrameWriter frame{out, kind};
}

}  // namespace cuckood::store
