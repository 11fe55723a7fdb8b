#pragma once

#include <cstdint>
#include <vector>

#include "client/bench/settings.hpp"
#include "client/traffic/zipf.hpp"

namespace cuckood::bench {

// One thread's endless stream of operations. The same workload and share give the same stream.
class Generator {
 public:
  // `workload` must outlive it.
  Generator(const Workload& workload, Share share);

  // The first operation of a request.
  Operation next();
  // A further key of a multi-get.
  Operation next_read() { return make(Verb::kGet); }

  // Of a trace, what next() will return.
  [[nodiscard]] const Operation& upcoming() const {
    return (*workload_.trace)[position() % workload_.trace->size()];
  }

 private:
  Operation make(Verb verb);
  std::uint64_t choose_key(Verb verb);
  [[nodiscard]] std::uint32_t value_bytes_of(std::uint64_t key) const;
  [[nodiscard]] std::uint64_t position() const {
    return positions_taken_ * share_.count + share_.index;
  }
  std::uint64_t take_position() { return positions_taken_++ * share_.count + share_.index; }
  [[nodiscard]] std::uint64_t new_key(std::uint64_t ordinal) const;

  const Workload& workload_;
  Share share_;
  Random random_;
  traffic::Zipf zipf_;
  std::vector<std::uint32_t> value_sizes_;  // Evenly spaced quantiles; a key's hash picks one.
  std::uint64_t positions_taken_ = 0;
  std::uint64_t new_keys_ = 0;
};

}  // namespace cuckood::bench
