#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace cuckood::store {

// The policy's clock runs as new items come in. A turnover is a cache's worth of them.
using Epoch = std::uint32_t;
inline constexpr Epoch kEpochsPerTurnover = 32;
inline constexpr Epoch kEpochsToldApart = 128;

// Ages are told apart in ranges, which widen with age. These are their starts.
inline constexpr auto kAges = [] {
  std::array<Epoch, 23> starts{};
  for (std::size_t i = 1; i < starts.size(); ++i) starts[i] = starts[i - 1] * 7 / 6 + 1;
  return starts;
}();
static_assert(kAges.back() < kEpochsToldApart);

template <class T>
using ByAge = std::array<T, kAges.size()>;

// How soon the sampled keys of one class are read, whether or not the cache still has them. A key's
// age counts from its last use.
class Reuse {
 public:
  struct Flow {
    float arrivals = 0;
    float hits = 0;
    float early_hits = 0;  // Among those.
  };

  // A key that has come back says nothing of a change.
  void add(Epoch now, bool has_come_back);
  void remove(Epoch added, Epoch now, bool is_read);
  void begin_epoch(Epoch now);

  [[nodiscard]] const ByAge<std::uint32_t>& keys() const { return keys_; }
  // The hits in a turnover for each key that is kept at that age.
  [[nodiscard]] double hit_rate(Epoch age) const;
  // Of a hit, by those rates.
  [[nodiscard]] double chance_between(Epoch young, Epoch old) const;
  [[nodiscard]] Flow lately() const { return lately_; }
  // Whether the hits come mostly after a turnover.
  [[nodiscard]] bool is_loop() const { return is_loop_; }
  // When most of the keys coming in were last unlike those before.
  [[nodiscard]] Epoch last_change() const { return last_change_; }

 private:
  void age_keys(Epoch now);
  void look_for_change(Epoch now);
  void estimate_hit_rates();

  ByAge<std::uint32_t> keys_{};
  std::array<std::uint16_t, kEpochsToldApart> keys_added_in_{};  // A ring.
  // These fade.
  ByAge<float> hits_{};
  ByAge<float> key_epochs_{};
  Flow lately_;
  Flow usually_;
  float hits_seen_ = 0;
  float hits_promised_ = 0;  // By the history, for the same time.

  ByAge<float> hit_rates_{};
  bool is_loop_ = false;
  Epoch last_upset_ = 0;
  Epoch last_change_ = 0;
};

}  // namespace cuckood::store
