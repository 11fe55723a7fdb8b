#pragma once

#include <string>
#include <vector>

namespace cuckood::client {

// Rows of cells in UTF-8, already escaped where they come from outside.
using Table = std::vector<std::vector<std::string>>;

// The first `left_columns` are aligned to the left and the others, being numbers, to the right.
std::string format_table(const Table& table, std::size_t left_columns = 1);

// 24 columns, filled to that share.
std::string bar_of(double share);

}  // namespace cuckood::client
