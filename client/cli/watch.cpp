#include <future>
#include <mutex>

#include "client/cli/commands.hpp"
#include "client/cli/statistics.hpp"
#include "client/cli/watch.hpp"
#include "client/terminal/interrupt.hpp"
#include "client/terminal/json.hpp"

namespace cuckood::cli {
namespace {

std::string event_json(const client::WatchEvent& event, const std::string& address) {
  boost::json::object object{{"server", address}};
  for (std::string_view words = event.line; !words.empty();) {
    std::string_view value = client::take_until(words, ' ');
    const std::string name{client::take_until(value, '=')};
    object[client::escape(name)] = name == "key" ? boost::json::value(client::escape(event.key()))
                                                 : json_figure(name, std::string{value});
  }
  return client::json_line(object);
}

}  // namespace

client::Outcome watch_until_end(const Node& node, const Arguments& arguments,
                                std::vector<std::string> kinds, const Follower& follower) {
  const auto start = std::chrono::steady_clock::now();
  const auto has_time = [&] {
    return !client::interrupted &&
           (!arguments.duration || std::chrono::steady_clock::now() - start < *arguments.duration);
  };
  const auto watch = [&] {
    return node.client().watch(
        kinds, [&](const client::WatchEvent& event) { return follower.take(event) && has_time(); },
        [&] { return follower.catch_up() && has_time(); });
  };
  client::Outcome outcome = watch();
  if (outcome.status != client::Status::kServerError || !outcome.message.ends_with("\"ERROR\"") ||
      std::erase(kinds, "deletions") == 0 || kinds.empty()) {
    return outcome;
  }
  complain(kDone, client::escape(node.address) + " is too old to report deletions");
  return watch();
}

ExitStatus run_watch(const Arguments& arguments) {
  const std::vector<std::string> all{"fetchers", "mutations", "deletions", "evictions",
                                     "connevents"};
  std::vector<std::string> kinds;
  for (const std::string& word : arguments.words) {
    if (std::ranges::count(all, kinds.emplace_back(client::lower_case(client::trim(word)))) != 0)
      continue;
    throw std::invalid_argument{
        client::quote(word) +
        " is not one of fetchers, mutations, deletions, evictions, connevents"};
  }

  std::mutex printing;
  std::uint64_t printed = 0;
  const auto follow = [&](const Node& node) {
    const std::string address = client::escape(node.address);
    const auto take = [&](const client::WatchEvent& event) {
      if (!event.field("key").empty() && !event.key().starts_with(arguments.prefix)) return true;
      const std::string line = arguments.json ? event_json(event, address)
                               : arguments.nodes.size() > 1
                                   ? address + ' ' + client::escape(event.line) + '\n'
                                   : client::escape(event.line) + '\n';
      const std::scoped_lock lock{printing};
      // Flushed each time, since a steady trickle is never quiet.
      if (printed == arguments.limit || !(std::cout << line << std::flush)) return false;
      return ++printed != arguments.limit;
    };
    const auto catch_up = [&] {
      const std::scoped_lock lock{printing};
      return printed != arguments.limit;
    };
    const auto outcome =
        watch_until_end(node, arguments, kinds.empty() ? all : kinds, {take, catch_up});
    const std::scoped_lock lock{printing};
    return status_of(outcome, node);
  };

  client::catch_interrupts();
  std::vector<std::future<ExitStatus>> followers;
  followers.reserve(arguments.nodes.size());
  for (const Node& node : arguments.nodes)
    followers.push_back(std::async(std::launch::async, follow, std::cref(node)));
  ExitStatus status = kDone;
  for (auto& follower : followers) status = std::max(status, follower.get());
  return status;
}

}  // namespace cuckood::cli
