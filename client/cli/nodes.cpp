// The commands that are about a whole server, and run on each in turn.
#include <ctime>

#include "client/cli/handover.hpp"
#include "client/cli/insight.hpp"
#include "client/cli/report_each.hpp"
#include "client/cli/statistics.hpp"
#include "client/cli/tenants.hpp"
#include "protocol/reply.hpp"

namespace cuckood::cli {
namespace {

template <class Run>
ExitStatus run_each(const Arguments& arguments, Run run) {
  ExitStatus status = kDone;
  for (const Node& node : arguments.nodes) {
    client::Client server = node.client();
    status = std::max(status, status_of(run(server, node), node));
  }
  return status;
}

ExitStatus list_keys(const Arguments& arguments) {
  std::uint64_t listed = 0;
  const std::string unescaped = client::unescape(arguments.prefix);
  const auto print = [&](const client::KeyInfo& info) {
    if (!info.key.starts_with(arguments.prefix) && !info.key.starts_with(unescaped)) return true;
    std::cout << listed_form(info.key);
    if (arguments.detailed) {
      const std::int64_t seconds_left =
          std::max<std::int64_t>(0, info.expires_at - std::time(nullptr));
      std::cout << '\t' << info.bytes << '\t'
                << (info.expires_at == 0 ? "never" : std::to_string(seconds_left));
    }
    return (std::cout << '\n') && ++listed != arguments.limit;
  };
  return run_each(arguments, [&](client::Client& server, const Node&) {
    return listed == arguments.limit ? client::Outcome{} : server.for_each_key(print);
  });
}

ExitStatus print_statistics(const Arguments& arguments) {
  const auto ask = [&](client::Client& server) {
    return server.stats(client::lower_case(arguments.group));
  };
  if (arguments.json) {
    return report_each(
        arguments, ask, [](const Statistics&) { return std::string{}; }, statistics_json);
  }
  std::vector<NamedStatistics> columns;
  const ExitStatus status = run_each(arguments, [&](client::Client& server, const Node& node) {
    auto figures = ask(server);
    if (figures) columns.emplace_back(client::escape(node.address), *figures);
    return figures;
  });
  if (!columns.empty()) std::cout << statistics_table(columns, arguments.nodes.size() > 1);
  return status;
}

client::Outcome ping(client::Client& server, const Node& node, bool alive_is_enough) {
  const auto start = std::chrono::steady_clock::now();
  auto version = server.version();
  const std::string took = client::format_time(std::chrono::steady_clock::now() - start);
  const bool is_full =
      version.message.find(client::trim(protocol::kTooManyConnections)) != std::string::npos;
  const bool is_alive =
      is_full || (version.status == client::Status::kDenied && node.security.user.empty());
  if (!version && !(is_alive && alive_is_enough)) return version;
  std::cout << client::escape(node.address) << " answered in " << took << (version ? "" : "; ")
            << version.message << '\n';
  return {};
}

// A server in a container answers OK, but goes no higher than the container allows.
client::Outcome resize(client::Client& server, const Node& node, std::uint32_t megabytes) {
  if (auto asked = server.set_memory_limit(megabytes); !asked) return asked;
  auto figures = server.stats();
  if (!figures) return figures;
  const auto limit = figure(*figures, "limit_maxbytes");
  if (!limit) return {client::Status::kBadReply, "the server does not report its limit"};
  std::cout << client::escape(node.address) << " has a limit of " << client::format_bytes(*limit)
            << '\n';
  const double wanted = megabytes * 0x1p20;
  if (*limit >= wanted) return {};
  return {client::Status::kServerError,
          "the server keeps to less than the " + client::format_bytes(wanted) +
              " that were asked for; raise its container's memory limit"};
}

client::Result<SizedCurve> ask_for_curve(client::Client& server) {
  const auto curve = server.curve();
  if (!curve) return {curve};
  const auto figures = server.stats();
  return {figures, {*curve, figure(*figures, "limit_maxbytes").value_or(0)}};
}

}  // namespace

std::optional<ExitStatus> run_on_each_node(const Arguments& arguments) {
  using client::Client;
  const std::string& command = arguments.command;
  if (command == "keys") return list_keys(arguments);
  if (command == "stats") return print_statistics(arguments);
  if (command == "curve") return report_each(arguments, ask_for_curve, curve_text, curve_json);
  if (command == "tenants") {
    const auto ask = [](Client& server) { return server.stats("tenants"); };
    return report_each(arguments, ask, tenants_text, tenants_json);
  }
  if (command == "prefixes") {
    const auto ask = [&](Client& server) { return server.prefixes(arguments.prefix); };
    return report_each(arguments, ask, prefixes_text, prefixes_json);
  }
  if (command == "handover") {
    const auto ask = [&](Client& server) { return ask_for_handover(server, arguments.waits); };
    const auto to_text = [](const Statistics& figures) {
      const std::string summary = handover_summary(figures);
      return (summary.empty() ? "none" : summary) + '\n';
    };
    return report_each(arguments, ask, to_text, statistics_json);
  }
  if (command == "clients")
    return report_each(arguments, std::mem_fn(&Client::clients), clients_text, clients_json);
  if (command == "delete-prefix" && arguments.prefix.empty())
    throw std::invalid_argument{"the prefix is empty; to remove every item, use flush"};
  if (command != "ping" && command != "flush" && command != "delete-prefix" && command != "resize")
    return std::nullopt;
  return run_each(arguments, [&](Client& server, const Node& node) {
    if (command == "ping") return ping(server, node, arguments.alive_is_enough);
    if (command == "flush") return server.flush(arguments.delay);
    return command == "resize" ? resize(server, node, arguments.megabytes)
                               : server.delete_prefix(arguments.prefix);
  });
}

}  // namespace cuckood::cli
