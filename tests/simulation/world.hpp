#pragma once

#include <fmt/format.h>

#include <map>
#include <stdexcept>

#include "store/base/clock.hpp"
#include "store/base/random.hpp"

namespace cuckood::simulation {

template <class... Arguments>
void require(bool holds, fmt::format_string<Arguments...> complaint, Arguments&&... arguments) {
  if (!holds) throw std::logic_error{fmt::format(complaint, std::forward<Arguments>(arguments)...)};
}

// What all parts of one run share. Nothing in a run depends on anything else.
struct World {
  explicit World(std::uint64_t seed) : random{seed} {}

  std::size_t below(std::size_t limit) { return random.next() % limit; }
  bool one_in(std::size_t times) { return below(times) == 0; }
  // From 1 to `most`, and as likely to have few digits as many.
  std::size_t some(std::size_t most) {
    return 1 + below(std::max<std::size_t>(most >> below(std::bit_width(most)), 1));
  }
  // Of the bytes that a socket could move at once, how many it does.
  std::size_t perhaps_fewer(std::size_t bytes) {
    bytes = bytes != 0 && one_in(4) ? some(bytes) : bytes;
    bytes_moved += bytes;
    return bytes;
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  void note(std::string_view event) { history += fmt::format("  At tick {}, {}.\n", tick, event); }

  std::string history;  // Of the rare events.
  store::Random random;
  store::Tick tick = 1;
  bool is_calm = false;      // If so, no new request or fault begins.
  std::uint64_t digest = 0;  // Of every byte that a server has sent.
  std::uint64_t bytes_moved = 0;
  std::map<std::string_view, std::uint64_t> seen;  // How often each thing of interest happened.
};

// As in a real process, it has ticks of its own.
class ProcessClock final : public store::Clock {
 public:
  ProcessClock(const World& world, store::Tick first)
      : world_{world}, ticks_before_{world.tick - first} {}

  [[nodiscard]] store::Now read() const override {
    const store::Tick tick = world_.tick - ticks_before_;
    return {tick, unix_ms_at(tick) / 1000};
  }
  [[nodiscard]] std::int64_t unix_ms_at(store::Tick tick) const override {
    return 1'800'000'000'000 + (ticks_before_ + tick) * store::kMillisecondsPerTick;
  }

 private:
  const World& world_;
  const store::Tick ticks_before_;
};

}  // namespace cuckood::simulation
