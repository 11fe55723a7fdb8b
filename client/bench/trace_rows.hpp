#pragma once

#include <array>
#include <cstdint>
#include <istream>
#include <optional>
#include <string>
#include <vector>

namespace cuckood::bench {

struct TraceRow {
  std::string timestamp, key, key_size, value_size, operation, ttl;
};

// The rows of a trace, as programs and spreadsheets save them. With a header the columns are found
// by their names, and without one they are in Twitter's order.
class TraceRows {
 public:
  explicit TraceRows(std::istream& input) : input_{*input.rdbuf()} {}

  // Nothing at the end. Throws std::invalid_argument.
  [[nodiscard]] std::optional<TraceRow> next();
  // Of the last row or the last mistake.
  [[nodiscard]] std::uint64_t line_number() const { return line_number_; }
  [[nodiscard]] bool is_recording() const { return is_recording_; }

 private:
  using Cells = std::vector<std::string>;
  // Where each member of a TraceRow is.
  struct Layout {
    std::array<std::size_t, 6> places{0, 1, 2, 3, 5, 6};
    std::size_t columns = 7;
    char separator = ',';
    Cells header;
  };

  [[nodiscard]] std::optional<std::string> next_line();
  // Passes over titles and the header. Returns the first line of data, if it has read that.
  [[nodiscard]] std::optional<std::string> find_layout();
  [[nodiscard]] TraceRow row_of(Cells cells, std::string_view line) const;

  std::streambuf& input_;
  std::uint64_t line_number_ = 0;
  std::optional<Layout> layout_;
  bool is_recording_ = false;
};

}  // namespace cuckood::bench
