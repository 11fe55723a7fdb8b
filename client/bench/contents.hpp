#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "client/bench/settings.hpp"
#include "client/library/client.hpp"
#include "client/library/queue.hpp"

namespace cuckood::bench {

// A key's prefix leaves room for any number.
inline constexpr std::size_t kMaxKeyPrefixBytes = client::kMaxKeyBytes - 20;

// The bytes of keys and values. A value looks random, unless it is one of the user's. It depends
// only on its key, its size and a version that it holds, so any later run can verify it with no
// record of what was written.
class Contents {
 public:
  explicit Contents(const Workload& workload);

  // The prefix and the key's number, padded with zeros. It lasts until the next call.
  std::string_view key(const Operation& operation);

  void append_value(client::Bytes& output, const Operation& operation, std::uint64_t version = 0);
  // Nothing if it is no value of that key. One that is too short to hold a version has the highest.
  [[nodiscard]] std::optional<std::uint64_t> version_of(std::uint64_t key, std::string_view data);

 private:
  [[nodiscard]] std::uint64_t stamp(std::uint64_t key, std::size_t bytes) const;
  const char* noise(std::uint64_t stamp, std::size_t bytes);

  std::shared_ptr<const SampleValues> samples_;
  std::size_t prefix_bytes_;
  std::uint64_t prefix_hash_ = 0;
  std::array<char, client::kMaxKeyBytes> key_{};
  std::string noise_;
};

}  // namespace cuckood::bench
