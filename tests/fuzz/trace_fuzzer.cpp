// Any file is either a trace that cuckoo-bench can send, or is refused with a message.
#include <sstream>

#include "client/bench/contents.hpp"
#include "client/bench/trace.hpp"
#include "tests/fuzz/fuzzer.hpp"

namespace cuckood::fuzz {

void test_one(std::string_view input) {
  static bench::Contents contents{bench::Workload{}};
  std::istringstream file{std::string{input}};
  try {
    for (const bench::Operation& operation : bench::read_trace(file, std::nullopt).requests) {
      require(contents.key(operation).size() <= client::kMaxKeyBytes, "a key can be sent");
      require(operation.value_bytes <= bench::kMaxBenchValueBytes, "a value is within the limit");
      require(operation.exptime >= 0, "no lifetime wraps round");
    }
  } catch (const std::runtime_error& refusal) {
    require(is_printable(refusal.what()), "a refusal is safe to print");
  }
}

}  // namespace cuckood::fuzz
