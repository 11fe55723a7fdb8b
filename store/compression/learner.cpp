#include "store/compression/learner.hpp"

#include <algorithm>
#include <utility>

namespace cuckood::store {
namespace {

// A sample of twice the largest saves under 2% more.
constexpr std::size_t kMostSampleBytes = 1 << 20;
constexpr std::size_t kLeastSampleBytes = kMostSampleBytes / 4;
constexpr std::size_t kEnoughIfNoMoreComes = 64 * 1024;
// A sample may take about this part of the cache.
constexpr std::size_t kCacheBytesPerByte = 64;
// Dictionaries get up to a sixteenth, since the items of one that is retired may grow again.
constexpr std::size_t kCacheBytesPerDictionary = 16 * (Dictionary::kMaxBytes * 3 / 2);
constexpr std::size_t kDictionariesPastLimit = 2;  // Until old ones have been retired.

// In samples' worth of values.
constexpr std::size_t kFirstPause = 8;
constexpr std::size_t kLongestPause = 128;
constexpr std::size_t kScoresPerSample = 4;

// Factors by which values differ from the usual.
constexpr double kChangedRatio = 1.25;
constexpr double kChangedSize = 2;
constexpr double kUselessRatio = 1.5;
constexpr double kWorthAnotherDictionary = 1.05;

double factor_between(double a, double b) { return std::max(a / b, b / a); }

}  // namespace

void Learner::Score::add(std::string_view value, std::string_view compressed) {
  ++values;
  plain_bytes += value.size();
  stored_bytes += compressed.empty() ? value.size() : compressed.size() + sizeof(Encoding);
}

double Learner::Score::stored_share() const {
  return static_cast<double>(stored_bytes) / static_cast<double>(plain_bytes);
}

double Learner::Score::mean_size() const {
  return static_cast<double>(plain_bytes) / static_cast<double>(values);
}

Learner::Learner(Dictionaries& dictionaries, Trainer::Shared& training, std::size_t cache_bytes,
                 std::size_t learners)
    : dictionaries_{dictionaries},
      sample_bytes_{
          std::clamp(cache_bytes / kCacheBytesPerByte / std::max<std::size_t>(learners, 1),
                     kLeastSampleBytes, kMostSampleBytes)},
      most_dictionaries_{
          std::clamp<std::size_t>(cache_bytes / kCacheBytesPerDictionary, 4, kDictionaryIds - 8)},
      learns_{learners != 0},
      trainer_{training, sample_bytes_} {}

Learner::Compressed Learner::compress(std::string_view value) {
  const std::string_view bytes = compressor_.compress(value);
  return {bytes, bytes.empty() ? Encoding{} : Encoding{value.size(), dictionary_}};
}

Learner::Compressed Learner::compress_and_learn(std::string_view value) {
  pass_over(value.size());
  if (phase_ == Phase::kSampling && ++values_offered_ % stride_ == 0) {
    trainer_.add(value);
    if (trainer_.is_full()) start_training();
  }
  if (is_waiting_) return {};
  const Compressed compressed = compress(value);
  recent_.add(value, compressed.bytes);
  if (candidates_compressor_) {
    present_on_trial_.add(value, compressed.bytes);
    candidate_on_trial_.add(value, candidates_compressor_->compress(value));
  }
  return compressed;
}

bool Learner::may_train(bool is_urgent) const {
  return learns_ &&
         dictionaries_.size() < most_dictionaries_ + (is_urgent ? kDictionariesPastLimit : 0);
}

void Learner::start_sampling(std::size_t stride) {
  candidates_compressor_.reset();
  candidate_.reset();
  trainer_.thin_out();
  old_sample_bytes_ = trainer_.sample_bytes();
  stride_ = stride;
  phase_ = Phase::kSampling;
}

void Learner::start_training() {
  phase_ = Phase::kTraining;
  trainer_.start();
}

void Learner::start_trial() {
  Trainer::Result result = trainer_.take_result();
  candidate_ = std::move(result.dictionary);
  if (is_training_void_) return forget();
  candidates_compressor_.emplace(candidate_.get(), result.literals);
  present_on_trial_ = candidate_on_trial_ = {};
  phase_ = Phase::kTrying;
}

void Learner::end_trial() {
  const bool has_won =
      is_waiting_ || present_on_trial_.stored_share() >
                         candidate_on_trial_.stored_share() * kWorthAnotherDictionary;
  const DictionaryId id = candidate_ ? dictionaries_.unused_id() : kNoDictionary;
  if (has_won && (id != kNoDictionary || !candidate_)) {
    if (candidate_) dictionaries_.set(id, std::move(candidate_));
    dictionary_ = id;
    compressor_ = std::move(*candidates_compressor_);
    // The values may have changed since its sample, and then it has only beaten a useless one.
    if (is_waiting_ || (usual_ && candidate_on_trial_.stored_share() < usual_->stored_share()))
      usual_.reset();
    recent_ = {};
  }
  bytes_between_trainings_ =
      is_waiting_ ? kFirstPause * trainer_.sample_bytes()
                  : std::min(2 * bytes_between_trainings_, kLongestPause * sample_bytes_);
  bytes_since_training_ = 0;
  is_waiting_ = false;
  candidates_compressor_.reset();
  candidate_.reset();
  phase_ = Phase::kWatching;
}

void Learner::judge(Score recent) {
  if (!usual_) usual_ = recent;
  if (phase_ == Phase::kTraining) return;
  // What is compressed badly stays so, and it is better to leave it until there is a dictionary.
  if (recent.stored_share() > usual_->stored_share() * kUselessRatio && may_train(true)) {
    is_waiting_ = true;
    return start_sampling(1);
  }
  const bool has_changed =
      factor_between(recent.stored_share(), usual_->stored_share()) > kChangedRatio ||
      factor_between(recent.mean_size(), usual_->mean_size()) > kChangedSize;
  if (has_changed && phase_ == Phase::kWatching && may_train(false)) {
    usual_ = recent;
    start_sampling(2);
  }
}

void Learner::review(Now now) {
  const std::size_t score_bytes = sample_bytes_ / kScoresPerSample;
  if (trainer_.has_result()) start_trial();
  if (phase_ == Phase::kTrying && (is_waiting_ || present_on_trial_.plain_bytes >= score_bytes))
    end_trial();
  if (recent_.plain_bytes >= score_bytes) judge(std::exchange(recent_, {}));

  // A sample from a longer time catches shapes that come in turns.
  if (phase_ == Phase::kWatching && bytes_since_training_ >= bytes_between_trainings_ &&
      may_train(false)) {
    start_sampling(4);
  }

  if (std::exchange(offered_at_last_review_, values_offered_) != values_offered_)
    last_offered_at_ = now.tick;
  if (is_waiting_ && phase_ == Phase::kSampling && now.tick > last_offered_at_ + 1 &&
      trainer_.sample_bytes() >= old_sample_bytes_ + kEnoughIfNoMoreComes) {
    start_training();
  }
}

void Learner::forget() {
  if (!learns_) return;
  compressor_ = Compressor{};
  dictionary_ = kNoDictionary;
  is_waiting_ = true;
  recent_ = {};
  is_training_void_ = trainer_.is_busy();
  if (is_training_void_) return;
  trainer_.clear();
  start_sampling(1);
}

std::size_t Learner::memory_bytes() const {
  return trainer_.memory_bytes() + compressor_.memory_bytes() +
         (candidates_compressor_ ? candidates_compressor_->memory_bytes() : 0) +
         (candidate_ ? candidate_->memory_bytes() : 0);
}

}  // namespace cuckood::store
