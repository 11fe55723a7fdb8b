#include "store/compression/trainer.hpp"

#include <ctime>

namespace cuckood::store {
namespace {

// The start of a long value says enough of it, and leaves room for others.
constexpr std::size_t kMaxBytesOfValue = 8 * 1024;
constexpr std::size_t kMaxValues = 8192;

std::chrono::nanoseconds processor_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

}  // namespace

void Trainer::add(std::string_view value) {
  values_.reserve(most_sample_bytes_);
  value = value.substr(0, kMaxBytesOfValue);
  values_ += value;
  sizes_.push_back(value.size());
}

void Trainer::clear() {
  values_.clear();
  sizes_.clear();
}

bool Trainer::is_full() const {
  return values_.size() + kMaxBytesOfValue > most_sample_bytes_ || sizes_.size() == kMaxValues;
}

void Trainer::start() {
  state_ = State::kStarted;
  has_work.signal();
}

bool Trainer::train() {
  if (state_ != State::kStarted) return false;
  const auto before = processor_time();
  result_ = train_dictionary(values_, sizes_);
  time.add(processor_time() - before);
  ++trainings;
  state_ = State::kDone;
  return true;
}

std::unique_ptr<Dictionary> Trainer::take_result() {
  state_ = State::kIdle;
  return std::move(result_);
}

std::size_t Trainer::memory_bytes() const {
  if (sizes_.capacity() == 0) return 0;
  return values_.capacity() + sizes_.capacity() * sizeof(std::size_t) + kBytesToTrain;
}

}  // namespace cuckood::store
