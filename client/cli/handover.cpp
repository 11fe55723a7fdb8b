// The handover command.
#include "client/cli/handover.hpp"

#include <fmt/format.h>

#include <thread>

#include "client/terminal/progress_line.hpp"

namespace cuckood::cli {
namespace {

constexpr std::string_view kPrefix = "handover_";

bool is_filling(const Statistics& statistics) {
  const auto phase = statistics.find("handover_phase");
  return phase != statistics.end() && phase->second == "taking_over";
}

}  // namespace

std::string handover_summary(const Statistics& statistics) {
  const auto count = [&](const char* name) {
    return figure(statistics, std::string{kPrefix} + name).value_or(0);
  };
  std::string text;
  if (is_filling(statistics)) {
    text = fmt::format(
        "taking over: {} items moved, {} left in {}, about {} to go",
        client::format_count(count("items_moved")), client::format_count(count("items_left")),
        client::format_bytes(count("bytes_left")), client::format_seconds(count("seconds_left")));
  } else if (count("items_moved") != 0) {
    text = fmt::format("done: {} items moved", client::format_count(count("items_moved")));
  }
  for (const auto& [name, meaning] :
       {std::pair{"relayed_connections", "clients at the old address"}, {"failures", "failed"}}) {
    if (count(name) != 0)
      text += fmt::format("{}{}: {}", text.empty() ? "" : "; ", meaning,
                          client::format_count(count(name)));
  }
  return text;
}

client::Result<Statistics> ask_for_handover(client::Client& server, bool waits) {
  client::ProgressLine progress;
  auto figures = server.stats();
  for (; waits && figures && is_filling(*figures); figures = server.stats()) {
    progress.draw(handover_summary(*figures));
    std::this_thread::sleep_for(std::chrono::milliseconds{100});
  }
  if (!figures) return figures;
  Statistics own = *figures;
  std::erase_if(own, [](const auto& stat) { return !stat.first.starts_with(kPrefix); });
  if (own.empty()) return {{client::Status::kBadReply, "the server knows nothing of handovers"}};
  return {figures, own};
}

}  // namespace cuckood::cli
