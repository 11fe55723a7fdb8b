#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "client/traffic/random.hpp"

namespace cuckood::bench {

using traffic::Random;
using traffic::scramble;

// A user's own values, held in memory. Each key always has the same one.
class SampleValues {
 public:
  static constexpr std::size_t kMaxBytes = std::size_t{4} << 30;

  // Each line of a file is a value, and so is each file under a folder. Empty and hidden ones are
  // left out. Throws std::runtime_error.
  explicit SampleValues(const std::filesystem::path& path);

  [[nodiscard]] std::string_view of(std::uint64_t key) const {
    const Place place = places_[scramble(key + 1) % places_.size()];
    return {bytes_.data() + place.at, place.size};
  }
  [[nodiscard]] std::size_t count() const { return places_.size(); }
  [[nodiscard]] double mean_bytes() const;

 private:
  struct Place {
    std::size_t at;
    std::size_t size;
  };

  // Returns what it added to bytes_.
  std::string_view read(const std::filesystem::path& file);
  void add(std::string_view value);
  void add_lines(std::string_view text);

  std::string bytes_;
  std::vector<Place> places_;
};

}  // namespace cuckood::bench
