#include "client/bench/trace_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <utility>

#include "client/library/text.hpp"
#include "client/terminal/recording.hpp"

namespace cuckood::bench {
namespace {

using Cells = std::vector<std::string>;

constexpr std::size_t kMaxLineBytes = 4096;
constexpr std::size_t kMaxTitleLines = 20;
constexpr std::string_view kSeparators = ",;\t|";
constexpr std::string_view kColumns =
    "timestamp, key, key size, value size, client, operation, TTL";

// In the order of a TraceRow. A name may go on after any of these, as in "TTL (seconds)".
constexpr std::array<std::array<std::string_view, 3>, 6> kColumnNames{{
    {"timestamp", "time", "ts"},
    {"key", "anonymizedkey", "anonymisedkey"},
    {"keysize", "keylen", "keybytes"},
    {"valuesize", "valuelen", "valuebytes"},
    {"operation", "op", "command"},
    {"ttl", "expiry", "exptime"},
}};

// Takes LF, CRLF and CR alike. Returns false at the end of the input.
bool read_line(std::streambuf& input, std::string& line) {
  line.clear();
  for (int byte = input.sbumpc(); byte != EOF; byte = input.sbumpc()) {
    if (byte == '\r' && input.sgetc() == '\n') input.sbumpc();
    if (byte == '\r' || byte == '\n') return true;
    if (line.size() == kMaxLineBytes) {
      throw std::invalid_argument{fmt::format("longer than {} bytes", kMaxLineBytes)};
    }
    line += static_cast<char>(byte);
  }
  return !line.empty();
}

// Empty for a comment or a blank row, and without the empty columns that may end a row.
std::string_view content_of(std::string_view line) {
  line = client::without_byte_order_mark(line);
  line = client::trim(line.substr(0, line.find_last_not_of(",;\t ") + 1));
  // The space tells a comment from a spreadsheet's "#N/A".
  return line == "#" || line.starts_with("# ") ? std::string_view{} : line;
}

// A separator within quotes is part of its cell, and two quotes there stand for one.
// A quote that is never closed is part of a key.
Cells cells_of(std::string_view line, char separator, bool heeds_quotes = true) {
  Cells cells(1);
  bool in_quotes = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '"' && in_quotes && line.substr(at).starts_with("\"\"")) {
      cells.back() += line[at++];
    } else if (line[at] == '"' && heeds_quotes &&
               (in_quotes || client::trim(cells.back()).empty())) {
      in_quotes = !in_quotes;
    } else if (line[at] == separator && !in_quotes) {
      cells.emplace_back();
    } else {
      cells.back() += line[at];
    }
  }
  if (in_quotes) return cells_of(line, separator, false);
  for (std::string& cell : cells) cell = std::string{client::trim(cell)};
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

// Spreadsheets also save with semicolons or tabs.
char separator_of(std::string_view line) {
  const auto count = [line](char each) { return std::ranges::count(line, each); };
  // Decimal commas and keys can hold more of one separator than there are columns. Neither follows
  // the last column, but for one decimal comma.
  const std::size_t last = line.find_last_of(kSeparators.substr(1));
  if (last != std::string_view::npos && count(line[last]) >= 5 &&
      std::ranges::count(line.substr(last), ',') <= 1)
    return line[last];
  return count(',') >= 5 ? ',' : std::ranges::max(kSeparators, {}, count);
}

void refuse_other_units(const std::string& heading) {
  constexpr std::array kOtherUnits{"ms", "millis", "milliseconds", "us", "ns",  "min", "minutes",
                                   "h",  "hours",  "days",         "kb", "kib", "mb",  "mib"};
  const std::string words =
      client::lower_case(heading.substr(0, heading.find_last_not_of(")] ") + 1));
  if (std::ranges::count(kOtherUnits, words.substr(words.find_last_of("([_ ") + 1)) != 0) {
    throw std::invalid_argument{
        fmt::format("the column {} must be in bytes or seconds", client::quote(heading))};
  }
}

// Which member of a TraceRow the heading names, if any.
std::optional<std::size_t> column_named(std::string_view heading) {
  std::string name = client::lower_case(heading.substr(0, heading.find_first_of("([")));
  std::erase_if(name, [](unsigned char letter) { return std::isalpha(letter) == 0; });
  for (const std::size_t column : {2, 3, 0, 1, 4, 5}) {
    for (const std::string_view known : kColumnNames[column]) {
      if (name == known || (known.size() > 6 && name.starts_with(known))) return column;
    }
  }
  return std::nullopt;
}

bool is_number(const std::string& cell) {
  return cell.find_first_not_of("0123456789") == std::string::npos;
}

bool has_digit(const std::string& cell) {
  return cell.find_first_of("0123456789") != std::string::npos;
}

}  // namespace

std::optional<std::string> TraceRows::next_line() {
  for (std::string line; ++line_number_, read_line(input_, line);) {
    if (line.find('\0') != std::string::npos)
      throw std::invalid_argument{"it is not text in UTF-8"};
    is_recording_ |= line_number_ == 1 && line.find(client::kRecordingMark) != std::string::npos;
    if (!content_of(line).empty()) return std::string{client::without_byte_order_mark(line)};
  }
  return std::nullopt;
}

std::optional<std::string> TraceRows::find_layout() {
  Layout& layout = layout_.emplace(Layout{});
  std::optional<std::pair<std::uint64_t, std::string>> first_title;
  for (std::size_t titles = 0; titles < kMaxTitleLines; ++titles) {
    auto line = next_line();
    if (!line) break;
    layout.separator = separator_of(content_of(*line));
    const Cells cells = cells_of(*line, layout.separator);
    if (std::ranges::count_if(cells, [](const std::string& cell) { return !cell.empty(); }) < 6) {
      if (!first_title) first_title = {line_number_, *line};
      continue;
    }
    std::array<bool, kColumnNames.size()> is_named{};
    auto places = layout.places;
    for (std::size_t place = 0; place < cells.size(); ++place) {
      const auto column = column_named(cells[place]);
      if (column && !std::exchange(is_named[*column], true)) places[*column] = place;
    }
    const bool is_data = std::ranges::count_if(cells, has_digit) >= 3;
    // Lines are taken for titles only above a header, so that no damaged row is lost.
    if (is_data && first_title) break;
    if (is_data) return line;

    layout.header = cells;
    for (const std::size_t column : {2, 3, 5}) {
      if (is_named[column]) refuse_other_units(cells[places[column]]);
    }
    const auto* missing = std::ranges::find(is_named, false);
    if (missing == is_named.end()) {
      layout.places = places;
      layout.columns = cells.size();
    } else if (cells.size() != layout.columns || places != layout.places) {
      throw std::invalid_argument{fmt::format("the header has no column called \"{}\"",
                                              kColumnNames[missing - is_named.begin()][0])};
    }
    return std::nullopt;
  }
  if (first_title) line_number_ = first_title->first;
  return first_title ? std::optional{first_title->second} : std::nullopt;
}

TraceRow TraceRows::row_of(Cells cells, std::string_view line) const {
  const auto& [places, columns, separator, header] = *layout_;
  if (cells.size() <= std::ranges::max(places)) {
    throw std::invalid_argument{fmt::format("{} has {} of the {} columns{}",
                                            client::quote(content_of(line)), cells.size(), columns,
                                            header.empty() ? fmt::format(": {}", kColumns) : "")};
  }
  // Twitter's keys may hold unquoted commas, so the key is what the other columns leave.
  const std::size_t key = places[1];
  if (cells.size() == columns + 1 && key + 3 < cells.size() && is_number(cells[key + 1]) &&
      cells[key + 2].size() <= 3 &&
      std::cmp_less(std::atoi(cells[key + 2].c_str()), cells[key].size() + 2) &&
      cells[key + 3].size() == 3) {
    throw std::invalid_argument{client::quote(content_of(line)) +
                                " has a size with a thousands separator"};
  }
  while (cells.size() > columns) {
    cells[key] += separator + cells[key + 1];
    cells.erase(cells.begin() + static_cast<std::ptrdiff_t>(key) + 1);
  }
  return {cells[places[0]], cells[key],       cells[places[2]],
          cells[places[3]], cells[places[4]], cells[places[5]]};
}

std::optional<TraceRow> TraceRows::next() {
  std::optional<std::string> line;
  if (!layout_) line = find_layout();
  if (!line) line = next_line();
  // Files that were joined repeat their header.
  for (; line; line = next_line()) {
    Cells cells = cells_of(*line, layout_->separator);
    if (!cells.empty() && cells != layout_->header) return row_of(std::move(cells), *line);
  }
  return std::nullopt;
}

}  // namespace cuckood::bench
