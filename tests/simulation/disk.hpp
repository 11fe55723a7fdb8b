#pragma once

#include <functional>

#include "tests/simulation/world.hpp"
#include "tests/store/memory_disk.hpp"

namespace cuckood::simulation {

// Its reads and writes take time, in which others go on, and in bad weather they fail.
class SimulatedDisk final : public store::Disk {
 public:
  enum class Weather : std::uint8_t {
    kFine,
    kStuck,   // Its threads get no turn.
    kFlaky,   // Some reads and writes fail, are cut short or are garbled.
    kFull,    // No write succeeds.
    kBroken,  // Nothing does.
  };

  SimulatedDisk(World& world, std::size_t bytes, std::function<void()> let_time_pass)
      : world_{world}, memory_{bytes}, let_time_pass_{std::move(let_time_pass)} {}

  [[nodiscard]] std::uint64_t size() const override { return memory_.size(); }
  bool read(std::uint64_t offset, std::span<char> into) override {
    memory_.read_fault = next_fault(false);
    ++world_.seen["disk reads"];
    const bool is_read = memory_.read(offset, into);
    let_time_pass_();
    return is_read;
  }
  bool write(std::uint64_t offset, std::span<const char> bytes) override {
    let_time_pass_();
    memory_.write_fault = next_fault(true);
    world_.seen["laps of a disk"] += offset + bytes.size() == size() ? 1 : 0;
    return memory_.write(offset, bytes);
  }
  bool seal(std::uint64_t token) override {
    return next_fault(true) == Fault::kNone && memory_.seal(token);
  }
  [[nodiscard]] bool was_sealed_with(std::uint64_t token) const override {
    return memory_.was_sealed_with(token);
  }
  void report(Gravity /*gravity*/, std::string_view /*trouble*/) override {}
  void open() { memory_.open(); }

  Weather weather = Weather::kFine;
  bool has_had_faults = false;
  bool has_been_stuck = false;

 private:
  using Fault = store::MemoryDisk::Fault;

  Fault next_fault(bool is_write) {
    using enum Fault;
    Fault fault = kNone;
    if (weather == Weather::kBroken || (weather == Weather::kFull && is_write)) fault = kError;
    if (weather == Weather::kFlaky && world_.one_in(4))
      fault = world_.pick({kError, kHalfDone, kFlippedBits, kSilentlyNothing});
    has_had_faults |= fault != kNone;
    world_.seen["disk faults"] += fault != kNone ? 1 : 0;
    return fault;
  }

  World& world_;
  store::MemoryDisk memory_;
  const std::function<void()> let_time_pass_;
};

}  // namespace cuckood::simulation
