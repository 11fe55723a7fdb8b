#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace cuckood::store {

// A Prometheus series. A name that ends in _total is a counter, and any other is a gauge. Series of
// one name differ in their labels.
struct Metric {
  std::string_view name;  // Empty if there is none.
  std::string_view help;
  std::string_view labels;
};

struct StatDefinition {
  std::string_view name;  // In the reply to `stats`.
  Metric metric;
};

// A number for each row of a table of StatDefinitions, as in ++counts["get_hits"]. The name is
// looked up by the compiler, which refuses one that is not in the table.
template <const auto& kTable, class Number = std::uint64_t>
struct NamedCounts {
  struct Name {
    consteval Name(const char* name) {
      while (kTable[row].name != name) ++row;
    }
    std::size_t row = 0;
  };

  Number& operator[](Name name) { return numbers[name.row]; }
  const Number& operator[](Name name) const { return numbers[name.row]; }

  template <class Other>
  void add(const NamedCounts<kTable, Other>& more) {
    for (std::size_t row = 0; row < kTable.size(); ++row) numbers[row] += more.numbers[row];
  }
  void subtract(const NamedCounts& less) {
    for (std::size_t row = 0; row < kTable.size(); ++row) numbers[row] -= less.numbers[row];
  }

  std::array<Number, kTable.size()> numbers{};
};

}  // namespace cuckood::store
