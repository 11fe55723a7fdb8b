// The move command, which directs a move from memcached on all the nodes at once.
#include <fmt/format.h>

#include <future>
#include <thread>

#include "client/cli/report_each.hpp"
#include "client/cli/statistics.hpp"
#include "client/library/connection.hpp"
#include "client/terminal/progress_line.hpp"

namespace cuckood::cli {
namespace {

using client::detail::Connection;

std::string text_of(const Statistics& figures, const std::string& name) {
  const auto found = figures.find(name);
  return found == figures.end() ? "" : client::escape(client::percent_decode(found->second));
}

std::string count_of(const Statistics& figures, const std::string& name) {
  return client::format_count(figure(figures, name).value_or(0));
}

std::string describe_fill(const Statistics& figures) {
  std::string text = fmt::format("{} items moved", count_of(figures, "move_items_moved"));
  if (figure(figures, "move_filled") != 1)
    text += fmt::format(", {} left", count_of(figures, "move_items_left"));
  if (figure(figures, "move_items_dropped") != 0)
    text += fmt::format(", {} did not fit", count_of(figures, "move_items_dropped"));
  return text;
}

std::string describe_others(const Statistics& figures, bool is_cut_over) {
  const bool has_clients = figure(figures, "move_other_clients") != 0;
  const bool has_commands = figure(figures, "move_other_commands") != 0;
  if (!has_clients && !(has_commands && is_cut_over)) return "memcached has no other clients\n";
  std::string text =
      fmt::format("{}other clients of memcached: {} connected, and {} commands {}\n",
                  is_cut_over ? "WARNING: " : "", count_of(figures, "move_other_clients"),
                  count_of(figures, "move_other_commands"),
                  is_cut_over ? "since the cut-over" : "while following");
  for (int number = 1; figures.contains(fmt::format("client_{}_address", number)); ++number) {
    text += fmt::format("  {}, idle for {} s\n",
                        text_of(figures, fmt::format("client_{}_address", number)),
                        count_of(figures, fmt::format("client_{}_idle_seconds", number)));
  }
  return text;
}

std::string describe_move(const Statistics& figures) {
  const std::string phase = text_of(figures, "move_phase");
  const std::string from = text_of(figures, "move_from");
  if (phase == "finished") {
    return fmt::format("finished: {} items moved; stop {}, and remove --move-from\n",
                       count_of(figures, "move_items_moved"), from);
  }
  const bool is_cut_over = phase == "cut_over";
  const std::string text =
      is_cut_over ? fmt::format("cut over from {}, {}: {}\n", from,
                                figure(figures, "move_filled") == 1 ? "filled" : "filling",
                                describe_fill(figures))
                  : fmt::format("following {}: {} commands relayed\n", from,
                                count_of(figures, "move_commands_relayed"));
  if (figure(figures, "move_memcached_up") != 1)
    return text + "WARNING: memcached does not answer\n";
  const std::string trouble = text_of(figures, "move_fill_trouble");
  return text + describe_others(figures, is_cut_over) +
         (trouble.empty() ? ""
                          : "WARNING: memcached does not list its keys, since " + trouble + '\n');
}

void give(Connection& server, const std::string& order) {
  server.restart_timeout();
  server.queue("move ", order);
  const client::Reply reply = server.read();
  constexpr std::string_view kRefusal = "SERVER_ERROR ";
  if (reply.line.starts_with(kRefusal))
    throw client::Failure{client::Status::kServerError,
                          client::escape(reply.line.substr(kRefusal.size()))};
  if (reply.kind != client::Reply::Kind::kDone) client::reject(reply);
}

// A fill that cannot go on is not waited for: the server then says whether it can finish.
void await_fill(Connection& server, bool shows_progress) {
  constexpr int kMostFruitlessLooks = 50;
  client::ProgressLine progress;
  for (int fruitless = 0; fruitless < kMostFruitlessLooks;) {
    server.restart_timeout();
    const Statistics figures = server.stats("move");
    if (text_of(figures, "move_phase") != "cut_over" || figure(figures, "move_filled") == 1) return;
    const bool is_stuck =
        figure(figures, "move_memcached_up") != 1 || figures.contains("move_fill_trouble");
    fruitless = is_stuck ? fruitless + 1 : 0;
    if (shows_progress) progress.draw(describe_fill(figures));
    std::this_thread::sleep_for(std::chrono::milliseconds{100});
  }
}

client::Result<Statistics> direct(const Node& node, const Arguments& arguments) {
  const std::string& step = arguments.move_step;
  Connection connection{node.address, node.timeout, node.security};
  return connection.attempt([&](Connection& server) {
    if (step == "finish" && !arguments.is_forced) {
      give(server, "status");
      await_fill(server, arguments.nodes.size() == 1);
    }
    give(server, fmt::format("{}{} {}", step == "cut-over" ? "cut_over" : step,
                             arguments.is_forced ? " force" : "", arguments.rate.value_or(0)));
    return client::Result<Statistics>{{}, server.stats("move")};
  });
}

}  // namespace

ExitStatus run_move(const Arguments& arguments) {
  std::vector<std::future<client::Result<Statistics>>> answers;
  answers.reserve(arguments.nodes.size());
  for (const Node& node : arguments.nodes)
    answers.push_back(
        std::async(std::launch::async, direct, std::cref(node), std::cref(arguments)));
  auto next = answers.begin();
  return report_each(
      arguments, [&](client::Client&) { return next++->get(); }, describe_move, statistics_json);
}

}  // namespace cuckood::cli
