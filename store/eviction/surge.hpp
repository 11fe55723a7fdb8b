#pragma once

namespace cuckood::store {

// Notices when refills suddenly turn out to be wanted much less often than they were. Then many of
// them are keys of a new kind, such as a burst that is looked up, stored, and read only later. The
// shadows will know nothing of that until it is too late.
class Surge {
 public:
  // As parts of the cache: refills, and the signs that they are wanted, which are first reads and
  // keys that come back.
  void note(double refills, double wanted) {
    lately_.add(refills, wanted);
    usually_.add(refills, wanted);
    const bool has_dropped =
        lately_.wanted * usually_.refills < kDrop * usually_.wanted * lately_.refills;
    is_on_ = has_dropped && (is_on_ || calm_for_ >= kCalmNeeded);
    calm_for_ = has_dropped ? 0 : calm_for_ + refills;
  }

  [[nodiscard]] bool is_on() const { return is_on_; }

 private:
  static constexpr double kDrop = 0.55;
  // Drops that come often, as in a loop, are part of the traffic that the shadows have seen.
  static constexpr double kCalmNeeded = 1;

  struct FadingSums {
    double memory;
    double refills = 0;
    double wanted = 0;

    void add(double more_refills, double more_wanted) {
      const double kept = memory / (memory + more_refills);
      refills = refills * kept + more_refills;
      wanted = wanted * kept + more_wanted;
    }
  };

  FadingSums lately_{1.0 / 24};
  FadingSums usually_{1};
  double calm_for_ = 0;
  bool is_on_ = false;
};

}  // namespace cuckood::store
