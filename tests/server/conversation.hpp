#pragma once

#include <memory>
#include <string>

#include "server/session/session.hpp"
#include "tests/store/fixture.hpp"

namespace cuckood::server {

inline Options options_of(const std::vector<std::string>& arguments) {
  return Options{*parse_command_line(Options{}.specs(), arguments)};
}

// One connection with no socket. It hands the session its input as a Connection would.
class Conversation {
 public:
  explicit Conversation(Service& service, std::size_t worker = 0)
      : service_{service},
        workspace_{std::make_unique<Workspace>(service.counts.of_thread(worker))},
        session_{service, *workspace_, client_, [this] { ++wakes; }} {}

  // Returns the replies to all that can be run once these bytes have come.
  std::string say(std::string_view bytes) {
    held += bytes;
    std::string replies;
    do {
      replies += take_turn();
    } while (state == Session::State::kHasMoreToDo);
    return replies;
  }

  std::string take_turn() {
    const auto progress = session_.run(held, service_.store.now());
    held.erase(0, progress.consumed);
    state = progress.state;
    Output& output = workspace_->output;
    std::string replies{output.bytes()};
    std::size_t at = output.shared_position();
    output.shared().for_each_piece([&](std::string_view page) {
      replies.insert(at, page);
      at += page.size();
      return true;
    });
    output.clear();
    return replies;
  }

  [[nodiscard]] bool is_over() const {
    return state == Session::State::kQuit || state == Session::State::kBroken;
  }

  std::string held;
  Session::State state = Session::State::kNeedsInput;
  std::atomic<int> wakes = 0;

 private:
  Service& service_;
  std::unique_ptr<Workspace> workspace_;
  Client client_{service_.clients, Descriptor{}, {}, 1};
  Session session_;
};

inline std::string repeated(std::string_view text, std::size_t times) {
  std::string all;
  while (times-- != 0) all += text;
  return all;
}

inline std::string set_command(std::string_view key, std::string_view value,
                               std::string_view verb = "set") {
  return std::string{verb} + " " + std::string{key} + " 0 0 " + std::to_string(value.size()) +
         "\r\n" + std::string{value} + "\r\n";
}

inline std::string value_reply(std::string_view key, std::string_view value) {
  return "VALUE " + std::string{key} + " 0 " + std::to_string(value.size()) + "\r\n" +
         std::string{value} + "\r\n";
}

}  // namespace cuckood::server
