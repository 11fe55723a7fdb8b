#include "client/terminal/table.hpp"

#include <algorithm>

namespace cuckood::client {
namespace {

std::size_t width_of(const std::string& cell) {
  return std::count_if(cell.begin(), cell.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string format_table(const Table& table, std::size_t left_columns) {
  std::vector<std::size_t> widths;
  for (const auto& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(row[column]));
    }
  }
  std::string text;
  for (const auto& row : table) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - width_of(row[column]), ' ');
      line += column < left_columns ? row[column] + padding : padding + row[column];
      line += "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string bar_of(double share) {
  constexpr int kColumns = 24;
  std::string bar;
  for (int column = 0; column < kColumns; ++column)
    bar += column + 0.5 < share * kColumns ? "█" : "░";
  return bar;
}

}  // namespace cuckood::client
