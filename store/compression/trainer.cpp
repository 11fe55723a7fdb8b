#include "store/compression/trainer.hpp"

#include <cstring>

#include "store/base/clock.hpp"

namespace cuckood::store {
namespace {

// The start of a long value says enough of it, and leaves room for others.
constexpr std::size_t kMaxBytesOfValue = 8 * 1024;
constexpr std::size_t kMaxValues = 8192;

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

void Trainer::thin_out() {
  std::size_t kept = 0;
  std::size_t kept_bytes = 0;
  for (std::size_t number = 0, at = 0; number < sizes_.size(); ++number) {
    const std::size_t size = sizes_[number];
    if (number % 3 == 0) {
      std::memmove(&values_[kept_bytes], &values_[at], size);
      kept_bytes += sizes_[kept++] = size;
    }
    at += size;
  }
  sizes_.resize(kept);
  values_.resize(kept_bytes);
}

bool Trainer::is_full() const {
  return values_.size() + kMaxBytesOfValue > most_sample_bytes_ || sizes_.size() == kMaxValues;
}

void Trainer::start() {
  state_ = State::kStarted;
  shared_.has_work.signal();
  shared_.has_work_for_standby.signal();
}

std::size_t Trainer::sample_bytes_with(Literals literals) const {
  Compressor compressor{result_.dictionary.get(), literals};
  std::size_t bytes = 0;
  for (std::size_t at = 0; const std::size_t size : sizes_) {
    const std::string_view compressed = compressor.compress({&values_[at], size});
    bytes += compressed.empty() ? size : compressed.size();
    at += size;
  }
  return bytes;
}

bool Trainer::train() {
  if (State started = State::kStarted; !state_.compare_exchange_strong(started, State::kRunning))
    return false;
  const auto before = processor_time();
  result_.dictionary = train_dictionary(values_, sizes_);
  // Like compression itself, the codes must save an eighth to be worth their time.
  const bool codes_pay = sample_bytes_with(Literals::kCoded) + values_.size() / 8 <=
                         sample_bytes_with(Literals::kAsTheyAre);
  result_.literals = codes_pay ? Literals::kCoded : Literals::kAsTheyAre;
  shared_.time.add(processor_time() - before);
  ++shared_.trainings;
  state_ = State::kDone;
  return true;
}

Trainer::Result Trainer::take_result() {
  state_ = State::kIdle;
  return std::move(result_);
}

std::size_t Trainer::memory_bytes() const {
  if (sizes_.capacity() == 0) return 0;
  return values_.capacity() + sizes_.capacity() * sizeof(std::size_t) + kBytesToTrain;
}

}  // namespace cuckood::store
