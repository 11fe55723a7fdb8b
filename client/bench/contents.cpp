#include "client/bench/contents.hpp"

#include <charconv>
#include <cstring>

#include "client/bench/random.hpp"

namespace cuckood::bench {
namespace {

// Values start at this many places in the noise: few enough to stay in the processor's cache.
constexpr std::size_t kNoiseOffsets = 4096;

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

// A value is noise whose first eight bytes are replaced by a stamp of its key and size.
void Contents::append_value(client::Bytes& output, const Operation& operation) {
  const std::size_t bytes = operation.value_bytes;
  const std::uint64_t mark = stamp(operation.key, bytes);
  char* const value = output.prepare(bytes + sizeof mark);
  if (samples_) return output.commit(value + samples_->of(operation.key).copy(value, bytes));
  std::memcpy(value, noise(mark, bytes), bytes);
  std::memcpy(value, &mark, sizeof mark);
  output.commit(value + bytes);
}

bool Contents::is_value_of(std::uint64_t key, std::string_view data) {
  if (samples_) return data == samples_->of(key);
  if (data.size() > kMaxBenchValueBytes) return false;
  const std::uint64_t mark = stamp(key, data.size());
  const std::size_t head = std::min(data.size(), sizeof mark);
  return std::memcmp(data.data(), &mark, head) == 0 &&
         data.substr(head) == std::string_view{noise(mark, data.size()) + head, data.size() - head};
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
