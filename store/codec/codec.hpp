#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "store/codec/encoding.hpp"

// All that is asked of zstd. Bytes go in and out a page at most at a time.

struct ZSTD_CCtx_s;
struct ZSTD_CDict_s;
struct ZSTD_DDict_s;

namespace cuckood::store {

// Compressed bytes, or a dictionary, that cannot be used. Only a forged snapshot can bring them.
class Undecodable : public std::runtime_error {
 public:
  Undecodable() : std::runtime_error{"a compressed value is damaged"} {}
};

struct ZstdDeleter {
  void operator()(ZSTD_CCtx_s* context) const;
  void operator()(ZSTD_CDict_s* tables) const;
  void operator()(ZSTD_DDict_s* tables) const;
};

// Bytes in one piece or two.
struct SplitBytes {
  std::string_view first;
  std::string_view second;

  [[nodiscard]] std::size_t size() const { return first.size() + second.size(); }
  // Returns the end of the copy.
  char* copy_to(char* out) const {
    out += first.copy(out, first.size());
    return out + second.copy(out, second.size());
  }
  [[nodiscard]] bool equals(std::string_view whole) const {
    return whole.size() == size() && whole.starts_with(first) && whole.ends_with(second);
  }
};

// What values have in common. Thread-safe.
class Dictionary {
 public:
  static constexpr std::size_t kMaxBytes = 64 * 1024;

  // Throws Undecodable.
  explicit Dictionary(std::string bytes);
  Dictionary(const Dictionary&) = delete;
  Dictionary& operator=(const Dictionary&) = delete;

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] std::size_t memory_bytes() const;
  [[nodiscard]] const ZSTD_DDict_s* tables() const { return tables_.get(); }

 private:
  const std::string bytes_;
  std::unique_ptr<ZSTD_DDict_s, ZstdDeleter> tables_;
};

// What is done with the bytes that repeat nothing. Huffman codes nearly double the time of a read.
enum class Literals : std::uint8_t { kCoded, kAsTheyAre };

class Compressor {
 public:
  // The dictionary, if there is one, must outlive it.
  explicit Compressor(const Dictionary* dictionary = nullptr, Literals literals = Literals::kCoded);

  // Empty unless an eighth is saved, since every read pays for it. Valid until the next call.
  [[nodiscard]] std::string_view compress(std::string_view plain);
  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  std::unique_ptr<ZSTD_CDict_s, ZstdDeleter> tables_;
  std::unique_ptr<ZSTD_CCtx_s, ZstdDeleter> context_;
  std::string frame_;
};

// Fills all of `plain`, or throws Undecodable.
void expand(SplitBytes compressed, const Dictionary* dictionary, std::span<char> plain);
// What each thread that calls expand() keeps.
[[nodiscard]] std::size_t bytes_to_expand();

// `values` lie end to end. Returns nothing if zstd finds no dictionary in them.
[[nodiscard]] std::unique_ptr<Dictionary> train_dictionary(std::string_view values,
                                                           const std::vector<std::size_t>& sizes);
// What that takes for a while, besides the values.
inline constexpr std::size_t kBytesToTrain = 900 * 1024;

// A guess, in a twentieth of the time that trying takes, that it is compressed or encrypted.
[[nodiscard]] bool looks_random(std::string_view value);

}  // namespace cuckood::store
