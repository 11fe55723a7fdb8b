#pragma once

#include "store/base/wakeup.hpp"
#include "store/codec/dictionaries.hpp"

namespace cuckood::store {

// Collects values on one thread, and makes a dictionary of them on another. They share no lock, so
// the second can run at a priority at which it may stand still for seconds.
class Trainer {
 public:
  struct Result {
    std::unique_ptr<Dictionary> dictionary;  // Null if the values gave none.
    Literals literals = Literals::kCoded;
  };

  // What the trainers of one store have in common.
  struct Shared {
    Wakeup has_work;
    Wakeup has_work_for_standby;
    TimeSpent time;  // Of the processor's.
    std::atomic<std::uint64_t> trainings{0};
  };

  Trainer(Shared& shared, std::size_t most_sample_bytes)
      : shared_{shared}, most_sample_bytes_{most_sample_bytes} {}

  // For the first thread. From start() until take_result() it may only ask these two.
  [[nodiscard]] bool is_busy() const { return state_ != State::kIdle; }
  [[nodiscard]] bool has_result() const { return state_ == State::kDone; }
  void add(std::string_view value);
  void clear();
  // Keeps a third of the sample, so that the next dictionary still suits values that come in turns.
  void thin_out();
  [[nodiscard]] bool is_full() const;
  [[nodiscard]] std::size_t sample_bytes() const { return values_.size(); }
  void start();
  [[nodiscard]] Result take_result();
  // With what training takes.
  [[nodiscard]] std::size_t memory_bytes() const;

  // For the second thread, or one that stands in for it. Returns false if there was nothing to do.
  bool train();
  [[nodiscard]] bool is_due() const { return state_ == State::kStarted; }

 private:
  enum class State : std::uint8_t { kIdle, kStarted, kRunning, kDone };

  [[nodiscard]] std::size_t sample_bytes_with(Literals literals) const;

  Shared& shared_;
  const std::size_t most_sample_bytes_;
  std::atomic<State> state_{State::kIdle};  // Hands the rest from one thread to the other.
  std::string values_;
  std::vector<std::size_t> sizes_;
  Result result_;
};

}  // namespace cuckood::store
