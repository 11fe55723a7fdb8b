#pragma once

#include <algorithm>
#include <array>

#include "client/bench/experiment.hpp"

namespace cuckood::bench {

// The worst last.
enum class Verdict : std::uint8_t { kPass, kInconclusive, kFail };

inline std::string_view name_of(Verdict verdict) {
  return std::array{"pass", "inconclusive", "fail"}[static_cast<std::size_t>(verdict)];
}

// In a sweep, what matters is why the next rate up failed.
inline const Run& limiting_run(const Settings& settings, const ServerResult& result) {
  const Run* limiting = nullptr;
  for (const Run& run : result.runs) {
    const bool above =
        settings.sweep && result.summary.kept_limit && run.rate > result.summary.rate;
    if (above && (limiting == nullptr || run.rate <= limiting->rate)) limiting = &run;
  }
  return limiting != nullptr ? *limiting : result.summary;
}

// Whether requests failed, or a run was cut short.
inline bool has_failures(const Settings& settings, const ServerResult& result) {
  return std::ranges::any_of(result.runs, [&](const Run& run) {
    // A sweep overloads the server on purpose, so its timeouts only fail that step.
    const Failures& failures = run.measurement.failures;
    const std::uint64_t excused = settings.sweep ? failures.timeouts : 0;
    return failures.total() > excused || !run.measurement.cut_short.empty();
  });
}

inline bool has_too_few_hits(const Settings& settings, const Measurement& measurement) {
  return settings.min_hit_ratio && measurement.hit_ratio() < settings.min_hit_ratio;
}

inline Verdict verdict_on(const Settings& settings, const ServerResult& result) {
  if (has_failures(settings, result) || has_too_few_hits(settings, result.summary.measurement))
    return Verdict::kFail;
  if (limiting_run(settings, result).measurement.generator_was_bottleneck())
    return Verdict::kInconclusive;
  return result.summary.kept_limit ? Verdict::kPass : Verdict::kFail;
}

inline Verdict verdict_on(const Settings& settings, const std::vector<ServerResult>& results) {
  Verdict worst = Verdict::kPass;
  for (const ServerResult& result : results) worst = std::max(worst, verdict_on(settings, result));
  return worst;
}

}  // namespace cuckood::bench
