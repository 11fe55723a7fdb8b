#include "client/bench/generator.hpp"

#include "client/library/request.hpp"

namespace cuckood::bench {
namespace {

constexpr std::size_t kSizeQuantiles = 4096;
constexpr std::uint64_t kNewKeysPerRun = 1'000'000'000'000;

std::uint32_t size_at(double share, const WeightedSize& range, bool is_log_uniform) {
  const double least = range.least;
  const double beyond = range.most + 1.0;
  // Shifted by one, so that a range may start at 0.
  const double size = is_log_uniform ? (least + 1) * std::pow((beyond + 1) / (least + 1), share) - 1
                                     : least + share * (beyond - least);
  return std::clamp(static_cast<std::uint32_t>(size), range.least, range.most);
}

std::vector<std::uint32_t> size_quantiles(const Workload& workload) {
  std::vector<WeightedSize> ranges = workload.weighted_sizes;
  if (ranges.empty()) ranges = {{workload.min_value_bytes, workload.max_value_bytes, 1}};
  double total = 0;
  for (const WeightedSize& range : ranges) total += range.weight;
  std::vector<std::uint32_t> sizes;
  for (double so_far = 0; const WeightedSize& range : ranges) {
    const std::size_t first = sizes.size();
    so_far += range.weight;
    const double count = std::round(so_far / total * kSizeQuantiles) - static_cast<double>(first);
    for (std::size_t index = 0; index < static_cast<std::size_t>(count); ++index)
      sizes.push_back(
          size_at((static_cast<double>(index) + 0.5) / count, range, workload.log_uniform_sizes));
  }
  return sizes;
}

}  // namespace

Generator::Generator(const Workload& workload, Share share)
    : workload_{workload},
      share_{share},
      random_{scramble(scramble(workload.seed) + workload.run_number) + share.index},
      zipf_{workload.keys, workload.zipf_exponent},
      value_sizes_{size_quantiles(workload)} {}

Operation Generator::next() {
  if (workload_.trace) return (*workload_.trace)[take_position() % workload_.trace->size()];
  return make(random_.chance(workload_.write_share) ? Verb::kSet : Verb::kGet);
}

Operation Generator::make(Verb verb) {
  const std::uint64_t key = choose_key(verb);
  std::int32_t exptime = 0;
  if (workload_.max_ttl.count() > 0) {
    const std::uint64_t choices = (workload_.max_ttl - workload_.min_ttl).count() + 1;
    exptime = client::to_exptime(workload_.min_ttl + std::chrono::seconds{random_.below(choices)});
  }
  return {key, value_bytes_of(key), exptime, static_cast<std::uint8_t>(workload_.key_bytes), verb};
}

std::uint32_t Generator::value_bytes_of(std::uint64_t key) const {
  if (workload_.values) return static_cast<std::uint32_t>(workload_.values->of(key).size());
  if (workload_.min_value_bytes == workload_.max_value_bytes) return workload_.min_value_bytes;
  // The offset keeps key 0, the most popular, from always having the smallest size.
  return value_sizes_[scramble(key + 1) % kSizeQuantiles];
}

std::uint64_t Generator::choose_key(Verb verb) {
  if (random_.chance(workload_.one_time_share)) return new_key(new_keys_++);
  switch (workload_.distribution) {
    case Distribution::kUniform:
      return random_.below(workload_.keys);
    case Distribution::kZipf:
      return zipf_.draw(random_);
    case Distribution::kSequential:
      return take_position() % workload_.keys;
    case Distribution::kNew:
      break;
  }
  return new_key(verb == Verb::kSet ? new_keys_++ : random_.below(new_keys_));
}

std::uint64_t Generator::new_key(std::uint64_t ordinal) const {
  return workload_.keys + workload_.run_number * kNewKeysPerRun + ordinal * share_.count +
         share_.index;
}

}  // namespace cuckood::bench
