// Plays a workload to a server, and prints the miss ratios as JSON. With "simulator" for the
// address, it plays to the eviction policy alone, which is many times as fast. With several
// addresses and commas between them, each set of keys goes to a server of its own.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <ranges>
#include <stdexcept>

#include "client/library/client.hpp"
#include "client/traffic/workloads.hpp"
#include "tests/store/simulator_target.hpp"

namespace cuckood::traffic {
namespace {

class Server final : public Target {
 public:
  explicit Server(std::string_view address) : client_{address, std::chrono::seconds{30}} {}

  void run(std::span<Request> requests) override {
    client::Pipeline pipeline;
    for (const Request& request : requests) {
      const Object& object = request.object;
      request.is_read ? pipeline.get(object.key())
                      : pipeline.set(object.key(), std::string(object.bytes, 'v'));
    }
    const auto results = client_.run(pipeline);
    for (std::size_t i = 0; i < requests.size(); ++i) {
      // memcached refuses a size for which it has no memory left. That shows as a later miss.
      if (results[i].failed() && results[i].status != client::Status::kServerError) {
        throw std::runtime_error{results[i].message};
      }
      requests[i].missed = requests[i].is_read && !results[i];
    }
  }

 private:
  client::Client client_;
};

class Servers final : public Target {
 public:
  explicit Servers(std::string_view addresses) {
    for (const auto address : std::views::split(addresses, ','))
      servers_.emplace_back(std::string_view{address.begin(), address.end()});
  }

  void run(std::span<Request> requests) override {
    const auto server_of = [this](const Request& request) {
      return request.object.counted_in.key_set % servers_.size();
    };
    std::ranges::stable_sort(requests, {}, server_of);
    for (std::size_t number = 0; number < servers_.size(); ++number) {
      const auto own = std::ranges::equal_range(requests, number, {}, server_of);
      if (!own.empty()) servers_[number].run(own);
    }
  }

 private:
  std::deque<Server> servers_;
};

void play(std::span<char*> arguments) {
  if (arguments.size() != 4) throw std::invalid_argument{"give ADDRESS MIB WORKLOAD SEED"};
  const std::size_t cache_bytes = std::stoull(arguments[1]) << 20;
  std::unique_ptr<Target> target;
  if (std::string_view{arguments[0]} == "simulator") {
    target = std::make_unique<store::SimulatorTarget>(store::Eviction::kAdaptive, cache_bytes);
  } else {
    target = std::make_unique<Servers>(arguments[0]);
  }
  Player player{*target, cache_bytes};
  std::vector<std::string> phases;
  const auto note = [&](const Phase& phase, Score score) {
    phases.push_back(fmt::format(R"({{"title": "{}", "reads": {}, "misses": {}}})", phase.title,
                                 score.reads, score.misses));
  };
  workload(arguments[2], cache_bytes, std::stoull(arguments[3])).play(player, note);
  std::vector<std::string> classes;
  for (const auto& [each, score] : player.scores_by_class()) {
    classes.push_back(fmt::format(R"("set {} up to {} B": {})", each.key_set, each.most_bytes,
                                  score.miss_ratio()));
  }
  fmt::print("{{\"phases\": [{}], \"classes\": {{{}}}}}\n", fmt::join(phases, ", "),
             fmt::join(classes, ", "));
}

}  // namespace
}  // namespace cuckood::traffic

int main(int count, char** arguments) try {
  cuckood::traffic::play(std::span{arguments, static_cast<std::size_t>(count)}.subspan(1));
} catch (const std::exception& failure) {
  std::fprintf(stderr, "traffic-bench: %s\n", failure.what());
  return 1;
}
