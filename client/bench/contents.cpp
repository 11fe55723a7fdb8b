#include "client/bench/contents.hpp"

#include <charconv>
#include <cstring>

namespace cuckood::bench {
namespace {

// Values start at this many places in the noise: few enough to stay in the processor's cache.
constexpr std::size_t kNoiseOffsets = 4096;

constexpr std::size_t kHeadBytes = 16;

std::uint64_t second_word(const char* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes + sizeof word, sizeof word);
  return word;
}

}  // namespace

Contents::Contents(const Workload& workload)
    : samples_{workload.values}, prefix_bytes_{workload.key_prefix.size()} {
  workload.key_prefix.copy(key_.data(), kMaxKeyPrefixBytes);
  for (const char byte : workload.key_prefix) {
    prefix_hash_ = scramble(prefix_hash_ + static_cast<unsigned char>(byte));
  }
  noise(0, workload.max_value_bytes);
}

std::string_view Contents::key(const Operation& operation) {
  std::array<char, 20> digits;
  char* const digits_end = std::to_chars(digits.begin(), digits.end(), operation.key).ptr;
  const std::size_t digit_count = digits_end - digits.begin();
  const std::size_t bytes = std::max<std::size_t>(operation.key_bytes, prefix_bytes_ + digit_count);
  char* const number = key_.data() + bytes - digit_count;
  std::fill(key_.data() + prefix_bytes_, number, '0');
  std::copy(digits.begin(), digits_end, number);
  return {key_.data(), bytes};
}

// A value is noise whose first eight bytes are replaced by a stamp of its key and size. If there
// are eight more, its version is mixed into them, and decides on the noise that follows.
void Contents::append_value(client::Bytes& output, const Operation& operation,
                            std::uint64_t version) {
  const std::size_t bytes = operation.value_bytes;
  const std::uint64_t mark = stamp(operation.key, bytes);
  char* const value = output.prepare(bytes + kHeadBytes);
  if (samples_) return output.commit(value + samples_->of(operation.key).copy(value, bytes));
  if (bytes < kHeadBytes) version = 0;
  const std::array head{mark, second_word(noise(mark, kHeadBytes)) ^ version};
  std::memcpy(value, noise(mark + scramble(version), bytes), bytes);
  std::memcpy(value, head.data(), kHeadBytes);
  output.commit(value + bytes);
}

std::optional<std::uint64_t> Contents::version_of(std::uint64_t key, std::string_view data) {
  // Versions are microseconds since 1970, which stay below this until 2112.
  constexpr std::uint64_t kHighest = std::uint64_t{1} << 52;
  if (samples_) return data == samples_->of(key) ? std::optional{kHighest} : std::nullopt;
  if (data.size() > kMaxBenchValueBytes) return std::nullopt;
  const std::uint64_t mark = stamp(key, data.size());
  const std::array head{mark, second_word(noise(mark, kHeadBytes))};
  if (data.size() < kHeadBytes)
    return std::memcmp(data.data(), head.data(), data.size()) == 0 ? std::optional{kHighest}
                                                                   : std::nullopt;

  const std::uint64_t version = second_word(&data.front()) ^ head[1];
  const std::string_view expected{noise(mark + scramble(version), data.size()), data.size()};
  const bool is_right = std::memcmp(data.data(), &mark, sizeof mark) == 0 && version < kHighest &&
                        data.substr(kHeadBytes) == expected.substr(kHeadBytes);
  return is_right ? std::optional{version} : std::nullopt;
}

std::uint64_t Contents::stamp(std::uint64_t key, std::size_t bytes) const {
  return scramble(scramble(key + prefix_hash_) + bytes + 1);
}

const char* Contents::noise(std::uint64_t stamp, std::size_t bytes) {
  while (noise_.size() < bytes + kNoiseOffsets) {
    const std::uint64_t word = scramble(noise_.size() + 1);
    noise_.append(reinterpret_cast<const char*>(&word), sizeof word);
  }
  return noise_.data() + stamp % kNoiseOffsets;
}

}  // namespace cuckood::bench
