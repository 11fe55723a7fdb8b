// Every command of every dialect, sent by users who may not read or change some keys.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <deque>
#include <set>

#include "tests/server/conversation.hpp"
#include "tests/support/memory_file.hpp"

namespace cuckood::server {
namespace {

using protocol::Verb;

constexpr std::string_view kTenants = R"(
admins = ["ops"]
[tenants.victim]
prefixes = ["v:", "own:v:"]
users = ["victim"]
readers = ["reader"]
[tenants.own]
prefixes = ["own:"]
users = ["own"]
[tenants.rest]
users = ["rest"]
)";
// The last is stale, and the one before it lies inside another tenant's prefix.
constexpr std::array<std::string_view, 3> kVictimsKeys{"v:secret", "own:v:secret", "v:secret2"};

// With {0} for a key, and {1} for it in base64.
const std::vector<std::string> kClassicLines{"get {0}",
                                             "gets own:1 {0} other",
                                             "gat 9 {0}",
                                             "gats 9 {0} {0}",
                                             "touch {0} 9",
                                             "delete {0}",
                                             "incr {0} 1",
                                             "decr {0} 1",
                                             "set {0} 0 0 1|7",
                                             "add {0} 0 0 1|7",
                                             "replace {0} 0 0 1|7",
                                             "append {0} 0 0 1|7",
                                             "prepend {0} 0 0 1|7",
                                             "cas {0} 0 0 1 1|7",
                                             "set {0} 0 0 2|bad",
                                             "set {0} 0 0 40000|" + std::string(40'000, 'x'),
                                             "set {0} 0 0 2000000|" + std::string(2'000'000, 'x'),
                                             "flush_all",
                                             "flush_all 0",
                                             "flush_all 1",
                                             "delete_prefix {0}",
                                             "delete_prefix v",
                                             "delete_prefix o",
                                             "delete_prefix own:",
                                             "verbosity 0",
                                             "cache_memlimit 8",
                                             "get {0} "};
const std::vector<std::string> kMetaLines{"mg {0} v c f s t h l k",
                                          "mg {1} b v",
                                          "mg {0} u",
                                          "mg {0} T9",
                                          "mg {0} N9",
                                          "mg {0} R999 v",
                                          "mg {0} E5",
                                          "mg {0} C1 v",
                                          "ms {0} 1 c|7",
                                          "ms {1} 1 b|7",
                                          "ms {0} 1 ME|7",
                                          "ms {0} 1 MA N9|7",
                                          "ms {0} 1 MP|7",
                                          "ms {0} 1 MR|7",
                                          "ms {0} 1 C1 I|7",
                                          "md {0}",
                                          "md {0} I T9",
                                          "md {0} x",
                                          "ma {0} v",
                                          "ma {0} MD",
                                          "ma {0} N9 J1"};
const std::vector<std::string> kOtherLines{"me {0}",
                                           "me {1} b",
                                           "mn",
                                           "version",
                                           "quit",
                                           "bogus",
                                           "shutdown",
                                           "refresh_certs",
                                           "move status",
                                           "move cut_over",
                                           "move back",
                                           "move finish",
                                           "extstore item_size 1",
                                           "lru mode flat",
                                           "slabs automove 1",
                                           "lru_crawler enable",
                                           "lru_crawler crawl all",
                                           "lru_crawler metadump all",
                                           "lru_crawler mgdump all",
                                           "stats cachedump 1 0",
                                           "stats",
                                           "stats tenants",
                                           "stats items",
                                           "stats slabs",
                                           "stats sizes",
                                           "stats settings",
                                           "stats conns",
                                           "stats curve",
                                           "stats hotkeys",
                                           "stats prefixes",
                                           "stats prefixes v:",
                                           "stats extstore",
                                           "stats move",
                                           "stats reset",
                                           "stats detail on",
                                           "stats detail off",
                                           "stats detail dump",
                                           "watch fetchers mutations deletions evictions",
                                           "watch connevents",
                                           "get  {0}"};

std::string packet(int opcode, std::string_view key, std::size_t extras, std::string_view value) {
  std::string bytes(24 + extras, '\0');
  bytes[0] = '\x80';
  bytes[1] = static_cast<char>(opcode);
  bytes[3] = static_cast<char>(key.size());
  bytes[4] = static_cast<char>(extras);
  bytes[11] = static_cast<char>(extras + key.size() + value.size());
  return bytes.append(key).append(value);
}

// Those of any shape that the parser takes for a command.
std::set<std::string> binary_requests() {
  std::set<std::string> requests;
  for (int opcode = 0; opcode < 256; ++opcode) {
    for (const std::size_t extras : {0, 4, 8, 20}) {
      for (const std::string_view key : {std::string_view{}, kVictimsKeys[0], kVictimsKeys[1]}) {
        for (const std::string_view value : {"", "7"}) {
          const std::string request = packet(opcode, key, extras, value);
          protocol::Command command;
          protocol::KeyBuffer buffer;
          static_cast<void>(protocol::Parser{}.parse(request, command, buffer));
          if (command.verb != Verb::kRefuse) requests.insert(request);
        }
      }
    }
  }
  return requests;
}

std::set<std::string> all_requests() {
  constexpr std::array<std::string_view, 3> kInBase64{"djpzZWNyZXQ=", "b3duOnY6c2VjcmV0",
                                                      "djpzZWNyZXQy"};
  std::set<std::string> requests = binary_requests();
  const auto add = [&](const std::string& line, std::string_view flag) {
    const std::size_t bar = std::min(line.find('|'), line.size());
    const std::string data = bar == line.size() ? "" : line.substr(bar + 1) + "\r\n";
    for (std::size_t i = 0; i < kVictimsKeys.size(); ++i) {
      const std::string head =
          fmt::format(fmt::runtime(line.substr(0, bar)), kVictimsKeys[i], kInBase64[i]);
      requests.insert(fmt::format("{}{}\r\n{}", head, flag, data));
    }
  };
  for (const std::string& line : kClassicLines) add(line, ""), add(line, " noreply");
  for (const std::string& line : kMetaLines) add(line, ""), add(line, " q O1");
  for (const std::string& line : kOtherLines) add(line, "");
  return requests;
}

struct SharedCache {
  static Options options(const MemoryFile& users, const MemoryFile& tenants) {
    return options_of({"-m", "16", "--shards", "1", "-t", "1", "-A", "-Y", users.path(),
                       "--tenants", tenants.path()});
  }

  explicit SharedCache(bool has_victims_keys) {
    service.request_shutdown = [this] { was_shut_down = true; };
    log_in(victim, "victim");
    log_in(admin, "ops");
    if (has_victims_keys) use_victims_keys();
    clock.advance_seconds(2);
  }

  static void log_in(Conversation& client, std::string_view user, bool is_binary = false) {
    if (is_binary) {
      ASSERT_TRUE(client.say(packet(0x21, "PLAIN", 0, fmt::format("{0}{1}{0}pw", '\0', user)))
                      .ends_with("Authenticated"));
    } else {
      ASSERT_EQ(client.say(set_command("login", fmt::format("{} pw", user))), "STORED\r\n");
    }
  }

  void use_victims_keys() {
    for (const std::string_view key : kVictimsKeys)
      victim.say(fmt::format("get {0}\r\nset {0} 5 99 2\r\n42\r\n", key));
    victim.say(fmt::format("md {} I\r\n", kVictimsKeys.back()));
  }

  std::string say(Conversation& client, std::string_view request) {
    std::string replies = client.say(request);
    store::finish_maintenance(service.store);
    return replies + client.say("");
  }

  // All that its owner and the admins could notice.
  std::string victims_state() {
    clock.advance_seconds(2);
    const auto& store = service.store;
    std::string state =
        fmt::format("{} {} {}", store.limit_bytes(), was_shut_down, service.detail.is_on.get());
    for (const std::string_view key : kVictimsKeys)
      state += say(victim, fmt::format("me {0}\r\nmg {0} v c f t h l\r\n", key));
    return state + std::to_string(service.counts.totals_of(store::TenantSet{}.set(1))["cmd_set"]);
  }

  const MemoryFile users{"ops:pw\nvictim:pw\nreader:pw\nown:pw\nrest:pw\nnobody:pw\n"};
  const MemoryFile tenants{kTenants};
  store::ManualClock clock;
  Service service{options(users, tenants), clock};
  bool was_shut_down = false;
  Conversation victim{service};
  Conversation admin{service};
};

// Less what differs between any two servers.
std::string comparable(std::string replies) {
  for (const std::string_view name : {"rusage_user", "rusage_system", "/proc/self/fd/"}) {
    for (std::size_t at = 0; (at = replies.find(name, at)) != std::string::npos; at += name.size())
      replies.erase(at + name.size(),
                    replies.find_first_not_of(" .0123456789", at + name.size()) - at - name.size());
  }
  return replies;
}

struct Outcome {
  std::string replies;
  std::string victims_state;
};

Outcome try_as(std::string_view user, const std::string& request, bool has_victims_keys) {
  const bool is_binary = request.front() == '\x80';
  SharedCache cache{has_victims_keys};
  Conversation client{cache.service};
  SharedCache::log_in(client, user, is_binary);
  Outcome outcome{cache.say(client, request)};
  outcome.victims_state = cache.victims_state();
  if (has_victims_keys) cache.use_victims_keys();  // For a watcher.
  outcome.replies = comparable(
      outcome.replies + cache.say(client, is_binary ? packet(0x0b, "", 0, "") : "version\r\n"));
  const bool is_in_step = outcome.replies.ends_with(std::string{protocol::kProtocolVersion} +
                                                    (is_binary ? "" : "\r\n"));
  const bool has_logged_out = is_binary && (request[1] == 0x21 || request[1] == 0x22);
  EXPECT_TRUE(is_in_step || client.is_over() || request.starts_with("watch f") || has_logged_out)
      << request.substr(0, 80);
  EXPECT_NE(client.state, Session::State::kBroken) << request.substr(0, 80);
  return outcome;
}

TEST(Isolation, TheRequestsCoverEveryVerbAndMode) {
  std::set<Verb> verbs{Verb::kHiddenGet};  // Which no parser gives.
  std::set<protocol::Mode> modes;
  for (const std::string& request : all_requests()) {
    protocol::Parser parser;
    protocol::KeyBuffer buffer;
    for (std::string_view rest = request; !rest.empty();) {
      protocol::Command command;
      rest.remove_prefix(parser.parse(rest, command, buffer));
      verbs.insert(command.verb);
      modes.insert(command.mode);
      if (command.has_data) break;
    }
  }
  EXPECT_EQ(verbs.size(), static_cast<std::size_t>(Verb::kIgnore) + 1);
  EXPECT_EQ(modes.size(), static_cast<std::size_t>(protocol::Mode::kMoveFinish) + 1);
}

class IsolationOf : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Users, IsolationOf, testing::Values("own", "rest", "nobody", "reader"));

TEST_P(IsolationOf, NoCommandChangesTheKeysOrRevealsThemToAStranger) {
  const std::string_view user = GetParam();
  const std::string untouched = SharedCache{true}.victims_state();
  ASSERT_NE(untouched, SharedCache{false}.victims_state());
  for (const std::string& request : all_requests()) {
    SCOPED_TRACE(fmt::format("{:?}", request.substr(0, 80)));
    const Outcome outcome = try_as(user, request, true);
    EXPECT_EQ(outcome.victims_state, untouched);
    if (user == "reader") continue;
    EXPECT_EQ(outcome.replies, try_as(user, request, false).replies);
  }
}

TEST(Isolation, OneTenantsUploadsLeaveRoomForAnothers) {
  SharedCache cache{false};
  TransferBudget& budget = cache.service.transfers;
  constexpr std::size_t kPages = 16;
  std::deque<TransferBudget::Reservation> uploads;
  const auto count_granted = [&](store::TenantId tenant) {
    std::size_t granted = 0;
    for (int count = 0; count < 100; ++count)
      granted += uploads.emplace_back(budget, tenant, kPages, [] {}).is_granted() ? 1 : 0;
    return granted;
  };
  const std::size_t third_of_half = cache.service.store.limit_pages() / 2 / 3 / kPages;
  for (store::TenantId tenant = 0; tenant < 3; ++tenant)
    EXPECT_EQ(count_granted(tenant), third_of_half);
}

TEST(Isolation, TheOwnerAndTheReadersDoGetThrough) {
  const std::string untouched = SharedCache{true}.victims_state();
  for (const std::string_view user : {"victim", "reader", "ops"}) {
    for (const char* request : {"get v:secret\r\n", "lru_crawler mgdump all\r\n",
                                "stats prefixes\r\n", "watch fetchers\r\n"})
      EXPECT_NE(try_as(user, request, true).replies, try_as(user, request, false).replies)
          << request;
  }
  for (const char* request : {"flush_all\r\n", "delete_prefix o\r\n", "touch v:secret 9\r\n"})
    EXPECT_NE(try_as("victim", request, true).victims_state, untouched) << request;
}

}  // namespace
}  // namespace cuckood::server
