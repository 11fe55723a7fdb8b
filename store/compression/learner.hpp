#pragma once

#include <optional>

#include "store/base/clock.hpp"
#include "store/compression/trainer.hpp"

namespace cuckood::store {

// Compresses values that are shorter than a page, and decides when to learn a new dictionary: when
// the values change, and otherwise less and less often. A new one is used only if it beats the
// present one on values that neither has seen. For one thread.
class Learner {
 public:
  struct Compressed {
    std::string_view bytes;  // Valid until the next call.
    Encoding encoding;       // Plain if it did not shrink.
  };

  // It is one of that many. With 0 it learns nothing, and compresses each value on its own.
  Learner(Dictionaries& dictionaries, Trainer::Shared& training, std::size_t cache_bytes,
          std::size_t learners);

  [[nodiscard]] Compressed compress_and_learn(std::string_view value);
  [[nodiscard]] Compressed compress(std::string_view value);
  // For values that it is not shown.
  void pass_over(std::size_t bytes) { bytes_since_training_ += bytes; }
  // Acts on what it has seen. The dictionary changes only in these two.
  void review(Now now);
  // Keeps nothing that came from the values so far.
  void forget();

  // It has no dictionary that suits the values, so it only learns from them.
  [[nodiscard]] bool is_waiting() const { return is_waiting_; }
  [[nodiscard]] bool has_use_for_values() const {
    return !is_waiting_ || phase_ == Phase::kSampling;
  }
  [[nodiscard]] bool is_learning() const { return phase_ != Phase::kWatching; }
  [[nodiscard]] DictionaryId dictionary() const { return dictionary_; }
  // If not, one should be retired.
  [[nodiscard]] bool has_room_for_dictionary() const {
    return dictionaries_.size() < most_dictionaries_;
  }
  [[nodiscard]] std::size_t memory_bytes() const;
  [[nodiscard]] Trainer& trainer() { return trainer_; }

 private:
  enum class Phase : std::uint8_t { kWatching, kSampling, kTraining, kTrying };

  // How some values have fared.
  struct Score {
    std::size_t values = 0;
    std::size_t plain_bytes = 0;
    std::size_t stored_bytes = 0;

    void add(std::string_view value, std::string_view compressed);
    [[nodiscard]] double stored_share() const;
    [[nodiscard]] double mean_size() const;
  };

  void start_sampling(std::size_t stride);
  void start_training();
  void start_trial();
  void end_trial();
  void judge(Score recent);
  [[nodiscard]] bool may_train(bool is_urgent) const;

  Dictionaries& dictionaries_;
  const std::size_t sample_bytes_;  // The unit of all the amounts below.
  const std::size_t most_dictionaries_;
  const bool learns_;
  Trainer trainer_;

  DictionaryId dictionary_ = kNoDictionary;
  Compressor compressor_;
  bool is_waiting_ = learns_;
  Score recent_;
  std::optional<Score> usual_;  // With this dictionary.

  Phase phase_ = learns_ ? Phase::kSampling : Phase::kWatching;
  std::size_t stride_ = 1;  // One value in so many is sampled.
  std::size_t old_sample_bytes_ = 0;
  std::size_t values_offered_ = 0;
  std::size_t offered_at_last_review_ = 0;
  Tick last_offered_at_ = 0;
  bool is_training_void_ = false;
  std::unique_ptr<Dictionary> candidate_;
  std::optional<Compressor> candidates_compressor_;
  Score present_on_trial_;
  Score candidate_on_trial_;

  std::size_t bytes_between_trainings_ = 0;
  std::size_t bytes_since_training_ = 0;
};

}  // namespace cuckood::store
