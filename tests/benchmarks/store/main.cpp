#include <cstdio>

#include "tests/benchmarks/store/benchmarks.hpp"

int main(int argc, char** argv) {
  using namespace cuckood::bench;
  using Named = std::pair<std::string_view, void (*)()>;
  constexpr std::array kAll{Named{"geometry", measure_geometries},
                            Named{"lookups", measure_lookups}, Named{"scaling", measure_scaling},
                            Named{"locks", measure_lock_holds}, Named{"sizes", measure_sizes}};
  bool ran = false;
  for (const auto& [name, measure] : kAll) {
    // That one needs 17 GB.
    const bool is_usual = name != "sizes";
    if (argc > 1 ? std::find(argv + 1, argv + argc, name) == argv + argc : !is_usual) continue;
    measure();
    std::puts("");
    ran = true;
  }
  if (!ran)
    std::fputs("usage: store-bench [geometry] [lookups] [scaling] [locks] [sizes]\n", stderr);
  return ran ? 0 : 2;
}
