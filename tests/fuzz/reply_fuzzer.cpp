// Whatever a server answers, the client library and cuckoo-bench make an outcome of it.
// The first byte chooses the call, and the rest is the answer.
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <mutex>
#include <thread>

#include "client/bench/dialect.hpp"
#include "client/library/socket.hpp"
#include "tests/fuzz/fuzzer.hpp"

namespace cuckood::fuzz {
namespace {

using client::Client;
using client::Outcome;
using client::Reply;

// Gives every connection the same answer. Over TCP, it would use up the machine's ports.
class Parrot {
 public:
  Parrot() {
    sockaddr_un place{.sun_family = AF_UNIX};
    path.copy(place.sun_path, sizeof place.sun_path - 1);
    require(bind(listener_.get(), reinterpret_cast<sockaddr*>(&place), sizeof place) == 0 &&
                listen(listener_.get(), 1) == 0,
            "the fuzzer can listen");
    thread_ = std::jthread{[this] {
      while (answer(client::Descriptor{accept(listener_.get(), nullptr, nullptr)})) {
      }
    }};
  }
  ~Parrot() {
    shutdown(listener_.get(), SHUT_RDWR);
    unlink(path.c_str());
  }

  void teach(std::string_view words) {
    const std::scoped_lock lock{mutex_};
    words_ = words;
  }

  const std::string path =
      std::filesystem::temp_directory_path() / ("reply-fuzzer." + std::to_string(getpid()));

 private:
  bool answer(const client::Descriptor& peer) {
    if (peer.get() < 0) return false;
    const std::scoped_lock lock{mutex_};
    send(peer.get(), words_.data(), words_.size(), MSG_NOSIGNAL);
    shutdown(peer.get(), SHUT_WR);
    std::array<char, 4096> request;
    while (recv(peer.get(), request.data(), request.size(), 0) > 0) {
    }
    return true;
  }

  client::Descriptor listener_{socket(AF_UNIX, SOCK_STREAM, 0)};
  std::mutex mutex_;
  std::string words_;
  std::jthread thread_;
};

void split_into_replies(std::string_view input, client::ReplyParser parse) try {
  for (Reply reply = parse(input); reply.kind != Reply::Kind::kIncomplete; reply = parse(input)) {
    require(reply.wire_bytes != 0 && reply.wire_bytes <= input.size(), "a reply is in the input");
    require(parse(input.substr(0, reply.wire_bytes - 1)).kind == Reply::Kind::kIncomplete,
            "a reply that lacks a byte is waited for");
    require(parse(input.substr(0, reply.wire_bytes)).data == reply.data,
            "a reply does not depend on what follows it");
    input.remove_prefix(reply.wire_bytes);
  }
} catch (const client::Failure& failure) {
  require(failure.status == client::Status::kBadReply, "nonsense is a bad reply");
}

Outcome call(Client& client, std::size_t choice) {
  // clang-format off
  switch (choice % 8 + (choice & 16) / 2) {
    case 8: return client.curve();
    case 9: return client.prefixes();
    case 10: return client.clients();
    case 11: return client.watch({}, [](const client::WatchEvent& event) { return event.key() != "stop"; });
    case 0: return client.get("k");
    case 1: return client.get_many({"a", "b", "k"});
    case 2: return client.set("k", "v");
    case 3: return client.increment("k");
    case 4: return client.run(client::Pipeline{}.set("k", "v").get("k").remove("k")).back();
    case 5: return client.version();
    case 6: return client.stats();
    default: return client.for_each_key([](const client::KeyInfo&) { return true; });
  }
  // clang-format on
}

}  // namespace

void test_one(std::string_view input) {
  const std::size_t choice = take_number(input, 1);
  split_into_replies(input, bench::parser_for(bench::Protocol::kText));
  split_into_replies(input, bench::parser_for(bench::Protocol::kBinary));

  static Parrot server;
  server.teach(input);
  const bool logs_in = (choice & 8) != 0;
  Client client{server.path,
                std::chrono::hours{1},
                {.user = logs_in ? "u" : "", .password = logs_in ? "p" : ""}};
  const Outcome outcome = call(client, choice);
  require(outcome.failed() != outcome.message.empty(), "failures, and only they, have a message");
  require(is_printable(outcome.message), "a message is safe to print");
}

}  // namespace cuckood::fuzz
