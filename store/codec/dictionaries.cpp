#include "store/codec/dictionaries.hpp"

#include <algorithm>

namespace cuckood::store {

DictionaryId Dictionaries::unused_id() const {
  const auto* unused = std::find(by_id_.begin() + 1, by_id_.end(), nullptr);
  return unused == by_id_.end() ? kNoDictionary
                                : static_cast<DictionaryId>(unused - by_id_.begin());
}

void Dictionaries::set(DictionaryId id, std::unique_ptr<Dictionary> dictionary) {
  if (by_id_[id]) {
    --size_;
    memory_bytes_ -= by_id_[id]->memory_bytes();
  }
  if (dictionary) {
    ++size_;
    memory_bytes_ += dictionary->memory_bytes();
  }
  by_id_[id] = std::move(dictionary);
}

void Dictionaries::expand(SplitBytes compressed, DictionaryId id, std::span<char> plain) const {
  // Timing every one would slow the reading of short values by a tenth.
  constexpr unsigned kCallsPerTiming = 61;
  thread_local unsigned untimed_calls = 0;
  const auto work = [&] { store::expand(compressed, (*this)[id], plain); };
  if (++untimed_calls < kCallsPerTiming) return work();
  expanding.on(work, kCallsPerTiming);
  untimed_calls = 0;
}

}  // namespace cuckood::store
