#include "client/bench/pattern.hpp"

#include <stdexcept>

#include "client/bench/trace.hpp"
#include "client/traffic/workloads.hpp"

namespace cuckood::bench {
namespace {

class Transcriber final : public traffic::Target {
 public:
  void run(std::span<traffic::Request> requests) override {
    if (trace.size() >= kMaxTraceRequests)
      throw std::invalid_argument{"too many requests to hold; use a smaller cache"};
    for (const traffic::Request& request : requests) {
      trace.push_back({.key = request.object.id,
                       .value_bytes = static_cast<std::uint32_t>(request.object.bytes),
                       .verb = request.is_read ? Verb::kGet : Verb::kSet,
                       .counts = request.counts || !request.is_read});
    }
  }

  std::vector<Operation> trace;
};

}  // namespace

std::vector<Operation> trace_of_pattern(std::string_view name, std::size_t cache_bytes,
                                        std::uint64_t seed) {
  Transcriber transcriber;
  traffic::Player player{transcriber, cache_bytes};
  traffic::workload(name, cache_bytes, seed).play(player);
  return std::move(transcriber.trace);
}

}  // namespace cuckood::bench
