#pragma once

#include "client/cli/commands.hpp"
#include "client/terminal/json.hpp"

namespace cuckood::cli {

// Prints each node's answer as text or JSON. Among several, each goes under its address.
template <class Ask, class ToText, class ToJson>
ExitStatus report_each(const Arguments& arguments, Ask ask, ToText to_text, ToJson to_json) {
  const bool is_alone = arguments.nodes.size() == 1;
  ExitStatus status = kDone;
  boost::json::object by_address;
  for (const Node& node : arguments.nodes) {
    client::Client server = node.client();
    const auto answer = ask(server);
    status = std::max(status, status_of(answer, node));
    if (!answer) continue;
    const std::string address = client::escape(node.address);
    if (arguments.json) {
      by_address[address] = to_json(*answer);
    } else {
      std::cout << (is_alone ? to_text(*answer) : address + '\n' + to_text(*answer) + '\n');
    }
  }
  if (!by_address.empty())
    std::cout << client::json_line(is_alone ? by_address.begin()->value() : by_address);
  return status;
}

}  // namespace cuckood::cli
