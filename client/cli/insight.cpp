#include "client/cli/insight.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "client/library/text.hpp"
#include "client/terminal/table.hpp"
#include "client/terminal/units.hpp"

namespace cuckood::cli {
namespace {

std::string count_text(std::uint64_t count) {
  return client::format_count(static_cast<double>(count));
}

std::string bytes_text(std::uint64_t bytes) {
  return client::format_bytes(static_cast<double>(bytes));
}

std::string advice(const SizedCurve& sized) {
  // Less than this may be noise.
  constexpr double kWorthHaving = 0.01;
  if (!sized.curve.has_enough_samples)
    return "There have been too few reads to tell. Ask again after more traffic.";
  const auto& ratios = sized.curve.hit_ratios;
  const auto size = [&](int percent) {
    return client::format_bytes(sized.limit_bytes * percent / 100);
  };
  const double misses = 1 - ratios.at(100);
  for (const int percent : {200, 400}) {
    const double gain = ratios.at(percent) - ratios.at(100);
    // Near 100%, a small gain can still be most of the misses.
    if (gain < std::clamp(misses / 4, kWorthHaving / 4, 2 * kWorthHaving)) continue;
    return fmt::format("More memory would help: {} would remove {:.0f}% of the misses.",
                       size(percent), 100 * gain / misses);
  }
  for (const int percent : {25, 50}) {
    if (ratios.at(100) - ratios.at(percent) >=
        std::clamp(misses / 10, kWorthHaving / 10, kWorthHaving))
      continue;
    return fmt::format("More memory would hardly help, and {} would do about as well.",
                       size(percent));
  }
  return "The size is about right: more memory would hardly help, and less would lose hits.";
}

std::vector<std::string> row_of(std::string name, const client::PrefixGroup& group,
                                std::uint64_t all_bytes) {
  const double share =
      static_cast<double>(group.bytes) / static_cast<double>(std::max<std::uint64_t>(all_bytes, 1));
  return {std::move(name),
          client::format_share(share),
          bytes_text(group.bytes),
          count_text(group.items),
          client::format_share(group.unread_share),
          count_text(group.reads),
          group.reads == 0 ? "-" : client::format_share(group.hit_ratio),
          count_text(group.evictions)};
}

boost::json::object object_of(const client::PrefixGroup& group) {
  boost::json::object object{{"name", client::escape(group.name)},
                             {"items", group.items},
                             {"bytes", group.bytes},
                             {"reads", group.reads},
                             {"hit_ratio", group.hit_ratio},
                             {"evictions", group.evictions},
                             {"unread_share", group.unread_share}};
  if (group.name.empty()) object.erase("name");
  return object;
}

}  // namespace

std::string curve_text(const SizedCurve& sized) {
  const client::HitRatioCurve& curve = sized.curve;
  if (!curve.has_enough_samples) return advice(sized) + '\n';
  client::Table table{{"of -m", "memory", "hit ratio"}};
  for (const auto& [percent, ratio] : curve.hit_ratios) {
    table.push_back(
        {fmt::format("{}%", percent), client::format_bytes(sized.limit_bytes * percent / 100),
         client::format_share(ratio), client::bar_of(ratio), percent == 100 ? "now" : ""});
  }
  return client::format_table(table, 0) +
         fmt::format("\nFrom the last {} reads, over {}.{}\n{}\n", count_text(curve.reads),
                     client::format_seconds(static_cast<double>(curve.seconds)),
                     curve.is_for_ram_only ? " Items read from disk count as misses." : "",
                     advice(sized));
}

boost::json::value curve_json(const SizedCurve& sized) {
  const client::HitRatioCurve& curve = sized.curve;
  boost::json::object object{{"enough_samples", curve.has_enough_samples},
                             {"ram_only", curve.is_for_ram_only},
                             {"limit_bytes", sized.limit_bytes},
                             {"reads", curve.reads},
                             {"seconds", curve.seconds},
                             {"advice", advice(sized)}};
  for (const auto& [percent, ratio] : curve.hit_ratios)
    object[fmt::format("hit_ratio_{}", percent)] = ratio;
  return object;
}

std::string prefixes_text(const client::PrefixReport& report) {
  const std::uint64_t all_bytes = report.total.bytes;
  client::Table table{
      {"prefix", "share", "bytes", "items", "never read", "reads", "hit ratio", "evictions"}};
  for (const client::PrefixGroup& group : report.groups)
    table.push_back(row_of(client::escape(group.name), group, all_bytes));
  if (report.ungrouped.items != 0)
    table.push_back(row_of("(no delimiter)", report.ungrouped, all_bytes));
  table.push_back(row_of("(all)", report.total, all_bytes));
  if (report.bytes_error + report.reads_error + report.evictions_error == 0)
    return client::format_table(table);
  return client::format_table(table) +
         fmt::format("\nThese are estimates, good to {}, {} reads and {} evictions.\n",
                     bytes_text(report.bytes_error), count_text(report.reads_error),
                     count_text(report.evictions_error));
}

boost::json::value prefixes_json(const client::PrefixReport& report) {
  boost::json::array groups;
  for (const client::PrefixGroup& group : report.groups) groups.push_back(object_of(group));
  return {{"prefixes", groups},
          {"ungrouped", object_of(report.ungrouped)},
          {"total", object_of(report.total)},
          {"bytes_error", report.bytes_error},
          {"reads_error", report.reads_error},
          {"evictions_error", report.evictions_error}};
}

std::string clients_text(std::vector<client::ConnectionInfo> clients) {
  std::ranges::sort(clients, std::greater{}, &client::ConnectionInfo::requests);
  // Our own request has been read, so only a server that does not count has none.
  const bool has_counts = std::ranges::any_of(clients, &client::ConnectionInfo::bytes_read);
  client::Table table{{"address", "user", "cfd", "requests", "received", "sent", "idle"}};
  for (const client::ConnectionInfo& each : clients) {
    table.push_back({client::escape(each.address),
                     each.user.empty() ? "-" : client::escape(each.user),
                     std::to_string(each.socket), has_counts ? count_text(each.requests) : "-",
                     has_counts ? bytes_text(each.bytes_read) : "-",
                     has_counts ? bytes_text(each.bytes_written) : "-",
                     client::format_seconds(static_cast<double>(each.idle_seconds))});
  }
  return client::format_table(table, 2);
}

boost::json::value clients_json(const std::vector<client::ConnectionInfo>& clients) {
  boost::json::array all;
  for (const client::ConnectionInfo& each : clients) {
    all.push_back(boost::json::object{
        {"address", client::escape(each.address)},
        {"user",
         each.user.empty() ? boost::json::value() : boost::json::value(client::escape(each.user))},
        {"cfd", each.socket},
        {"requests", each.requests},
        {"bytes_read", each.bytes_read},
        {"bytes_written", each.bytes_written},
        {"idle_seconds", each.idle_seconds}});
  }
  return all;
}

}  // namespace cuckood::cli
