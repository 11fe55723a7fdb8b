// Whatever memcached answers in a move, it is taken or refused, nobody is left waiting, and no page
// leaks.
//
// The first byte chooses the exchange, and the rest is the replies.
#include "server/moving/link.hpp"
#include "server/moving/pull.hpp"
#include "server/session/relaying.hpp"
#include "server/session/session.hpp"
#include "tests/fuzz/recording.hpp"
#include "tests/fuzz/small_service.hpp"

namespace cuckood::fuzz {
namespace {

namespace moving = server::moving;
using protocol::Dialect;
using protocol::Verb;

struct Follower : SmallService {
  explicit Follower(std::string_view input) : replies{input} { service.move = &gate; }

  void exchange(std::shared_ptr<moving::Exchange> exchange) {
    moving::Link link{service.store,
                      {std::make_unique<Recording>(replies), "a", [] { return "it hung up"; }},
                      ""};
    link.send(std::move(exchange));
    while (link.step(1)) {
    }
    require(is_printable(link.trouble()), "the trouble can be logged");
    server::HeldBytes owed{service.store};
    link.give_up(owed);
  }

  moving::Gate gate{service.store, [] {}};
  std::string_view replies;
};

void relay(Follower& follower, Dialect dialect, bool is_quiet) {
  server::Relaying relaying{follower.service, [] {}};
  for (const Verb verb : {Verb::kGet, Verb::kArithmetic, Verb::kDelete, Verb::kGet}) {
    relaying.add({.verb = verb,
                  .dialect = dialect,
                  .mode = protocol::Mode::kIncrement,
                  .quiet = is_quiet,
                  .wants_value = verb == Verb::kGet,
                  .key = "k",
                  .words = "k v"});
  }
  relaying.send();
  follower.exchange(follower.gate.take_exchanges().front());

  server::Service& service = follower.service;
  server::Output& output = follower.workspace->output;
  const store::Waker wake = [] {};
  server::Fetcher fetcher{service.store, wake};
  server::KeyCommands keys{service, service.counts.of_thread(0), output,
                           -1,      service.store.now(),         fetcher};
  server::Turn turn{"", keys, output, service.store.now(), {}};
  do {
    require(!relaying.wait(turn.now), "no client is left waiting");
    output.clear();
  } while (relaying.step(turn));
}

void pull(Follower& follower) {
  store::Store& store = follower.service.store;
  const auto pull = std::make_shared<moving::Pull>(store, follower.gate.progress);
  for (const std::string_view key : {"a", "b c", "d"}) pull->fetch(key, store.now());
  pull->erase("a");
  require(pull->seal(), "there is something to send");
  follower.exchange(pull);
  require(pull->is_over(), "no command is left waiting");
  require(store.stats(store.now())["curr_items"] <= 3, "no item is made up");
}

}  // namespace

void test_one(std::string_view input) {
  const std::size_t choice = take_number(input, 1) % 8;
  Follower follower{input};
  store::Store& store = follower.service.store;
  if (choice < 6) relay(follower, static_cast<Dialect>(choice / 2), choice % 2 != 0);
  if (choice == 6) pull(follower);
  if (choice == 7) follower.exchange(moving::ask_for_figures(store, [](auto&) {}));
  require_no_lost_pages(store);
}

}  // namespace cuckood::fuzz
