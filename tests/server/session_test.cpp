#include <gmock/gmock.h>

#include <random>

#include "tests/server/conversation.hpp"

namespace cuckood::server {
namespace {

using store::key_for;
using store::kMiB;
using store::value_for;
using testing::EndsWith;
using testing::StartsWith;
using State = Session::State;

class SessionTest : public testing::Test {
 protected:
  explicit SessionTest(Options options = options_of({"-m", "8", "--shards", "2"}))
      : service{std::move(options), clock} {}

  bool is_nothing_reserved() {
    return TransferBudget::Reservation{service.transfers, store::kOtherKeys,
                                       service.store.limit_pages()}
        .is_granted();
  }

  store::ManualClock clock;
  Service service;
  Conversation client{service};
};

TEST_F(SessionTest, RepliesDoNotDependOnWhereTheInputIsSplit) {
  std::string input;
  for (std::size_t i = 0; i < 40; ++i) {
    const std::string key = key_for(i % 3);
    input += set_command(key, value_for(i, i * i * 50), i % 4 == 3 ? "append" : "set");
    input += "get key:0  key:1 key:2 \r\nmg a2V5OjE= b s k v\nbogus\r\nset k x 0 2\r\nab\r\n";
  }
  input += "get" + repeated(" absent", 2000) + " key:1\r\nflush_all\r\n";
  const std::string expected = client.say(input);

  std::mt19937 random{1};
  for (const std::size_t longest : {3, 100, 9000, 70'000}) {
    std::string replies;
    for (std::size_t at = 0, size = 0; at < input.size(); at += size) {
      size = 1 + random() % longest;
      replies += client.say(std::string_view{input}.substr(at, size));
      ASSERT_LE(client.held.size(), Session::kMaxPartialRequestBytes);
    }
    EXPECT_TRUE(replies == expected) << "pieces of up to " << longest;
  }
}

TEST_F(SessionTest, ALongPipelineGivesUpItsTurn) {
  client.held = repeated("get k\r\n", 10'000);
  EXPECT_EQ(client.take_turn(), repeated("END\r\n", 512));
  EXPECT_EQ(client.state, State::kHasMoreToDo);
}

TEST_F(SessionTest, ATurnEndsWhenItsOutputIsFullAndTheRestFollows) {
  const std::string value = value_for(1, 30'000);
  client.say(set_command("k", value));
  client.held = "get" + repeated(" k", 100) + "\r\n";
  const std::string first = client.take_turn();

  EXPECT_LT(first.size(), 200'000);
  EXPECT_TRUE(first + client.say("") == repeated(value_reply("k", value), 100) + "END\r\n");
}

TEST_F(SessionTest, AnOverlongKeyInAStreamedGetSkipsTheRestOfItsLine) {
  EXPECT_EQ(client.say("get" + repeated(" k", 2000)), "");
  EXPECT_EQ(client.say(" " + std::string(300, 'x') + " k"),
            "CLIENT_ERROR bad command line format\r\n");
  EXPECT_EQ(client.say(" k\r\nmn\r\n"), "MN\r\n");
}

TEST_F(SessionTest, ABadExptimeInAStreamedGatSkipsTheRestOfItsLine) {
  EXPECT_EQ(client.say("gat soon" + repeated(" k", 2000)),
            "CLIENT_ERROR invalid exptime argument\r\n");
  EXPECT_EQ(client.say(" k\r\nmn\r\n"), "MN\r\n");
}

TEST_F(SessionTest, AListOfKeysThatNeverEndsIsCutOff) {
  const std::string keys = repeated(" " + std::string(199, 'k'), 500);
  client.say("get");
  std::size_t sent = 0;
  for (; !client.is_over(); sent += keys.size()) client.say(keys);
  EXPECT_EQ(sent / kMiB, protocol::kMaxKeyListBytes / kMiB);
}

TEST_F(SessionTest, ALengthOfTwoGigabytesIsRefusedBeforeItsData) {
  EXPECT_EQ(client.say("set k 0 0 2000000000\r\n"), "SERVER_ERROR object too large for cache\r\n");
  EXPECT_EQ(store::Internals::pool(service.store).used_pages(), 0);
}

TEST_F(SessionTest, LargeValuesAreJoinedInOrder) {
  const std::string head = value_for(1, 70'001);
  const std::string middle = value_for(2, 5);
  const std::string tail = value_for(3, 65'536);
  client.say(set_command("k", middle) + set_command("k", tail, "append") +
             set_command("k", head, "prepend"));
  EXPECT_TRUE(client.say("get k\r\n") == value_reply("k", head + middle + tail) + "END\r\n");
  EXPECT_EQ(service.store.transfer_pages(), 0);
}

TEST_F(SessionTest, JoinsAroundTheEndOfAPageKeepEveryByte) {
  for (const std::string_view verb : {"append", "prepend"}) {
    for (const std::size_t pages : {1, 3}) {
      std::string expected = value_for(1, pages * store::kPageBytes - 3);
      client.say(set_command("k", expected));
      for (const std::string added : {"a", "", "bc", "d", "ef"}) {
        ASSERT_EQ(client.say(set_command("k", added, verb)), "STORED\r\n");
        expected.insert(verb == "append" ? expected.size() : 0, added);
        ASSERT_TRUE(client.say("get k\r\n") == value_reply("k", expected) + "END\r\n");
        ASSERT_EQ(service.store.transfer_pages(), 0);
      }
    }
  }
}

TEST_F(SessionTest, AJoinThatCopiesALargeValueWaitsForRoomAndOneThatDoesNotGoesAhead) {
  client.say(set_command("k", value_for(1, 1'000'000)));
  std::vector<std::unique_ptr<Conversation>> senders;
  for (int i = 0; i < 3; ++i) {
    senders.push_back(std::make_unique<Conversation>(service));
    senders.back()->say("set other 0 0 1000000\r\n");
  }
  EXPECT_EQ(client.say(set_command("k", ">", "append")), "STORED\r\n");
  EXPECT_EQ(client.say(set_command("k", "<", "prepend") + "mg k s\r\n"), "");
  EXPECT_EQ(client.state, State::kWaiting);

  senders.pop_back();
  EXPECT_EQ(client.wakes, 1);
  EXPECT_EQ(client.say(""), "STORED\r\nHD s1000002\r\n");
}

TEST_F(SessionTest, AJoinWhoseItemGrewWhileItsDataWasComingStillSucceeds) {
  client.say(set_command("k", "small") + "prepend k 0 0 10000\r\n");
  Conversation{service}.say(set_command("k", value_for(1, 1'000'000)));
  EXPECT_EQ(client.say(value_for(2, 10'000) + "\r\nmg k s\r\n"), "STORED\r\nHD s1010000\r\n");
  EXPECT_TRUE(is_nothing_reserved());
}

TEST_F(SessionTest, ANumberThatRunsOnIntoAnotherPageStillCounts) {
  const std::string padded = std::string(20'000, '0') + "41";
  for (int round = 0; round < 4; ++round) {
    EXPECT_EQ(client.say(set_command("n", padded) + "incr n 1\r\n"), "STORED\r\n42\r\n");
  }
}

TEST_F(SessionTest, LargeValuesWaitOnceHalfTheMemoryIsPromisedAndTheOldestAndNewestTakeTurns) {
  const std::string request = set_command("k", value_for(1, 1'000'000));
  const std::string_view first_half = std::string_view{request}.substr(0, 500'000);
  std::vector<std::unique_ptr<Conversation>> senders;
  for (int i = 0; i < 8; ++i) {
    senders.push_back(std::make_unique<Conversation>(service));
    senders.back()->say(first_half);
    EXPECT_EQ(senders.back()->state, i < 4 ? State::kNeedsInput : State::kWaiting);
  }
  EXPECT_EQ(client.say(set_command("small", value_for(2, 50'000))), "STORED\r\n");

  const std::string_view second_half = std::string_view{request}.substr(first_half.size());
  EXPECT_EQ(senders[0]->wakes, 0);
  EXPECT_EQ(senders[0]->say(second_half), "STORED\r\n");
  // Each value that is finished makes room for exactly one more.
  const std::vector<std::size_t> turns{4, 7, 5, 6};
  for (std::size_t turn = 0; turn < turns.size(); ++turn) {
    for (std::size_t other = turn; other < turns.size(); ++other) {
      EXPECT_EQ(senders[turns[other]]->wakes, other == turn ? 1 : 0);
    }
    EXPECT_EQ(senders[turns[turn]]->say(second_half), "STORED\r\n");
  }
  senders.clear();
  EXPECT_EQ(service.store.transfer_pages(), 0);
  EXPECT_TRUE(is_nothing_reserved());
}

TEST_F(SessionTest, ADumpComesInBoundedTurnsAndTheNextCommandWaitsForIt) {
  for (std::size_t i = 0; i < 20'000; ++i) client.say(set_command(key_for(i), "v"));
  client.held = "lru_crawler mgdump all\r\nmn\r\n";
  const std::string first = client.take_turn();
  EXPECT_LT(first.size(), 20'000);
  EXPECT_EQ(client.state, State::kHasMoreToDo);

  const std::string all = first + client.say("");
  EXPECT_THAT(all, EndsWith("\r\nEN\r\nMN\r\n"));
  EXPECT_EQ(std::ranges::count(all, '\n'), 20'003);
}

TEST_F(SessionTest, AKeyCannotBreakOutOfItsLineInADump) {
  client.say("ms YQ0KRU5E 1 b\r\nv\r\n");  // "a\r\nEND"
  EXPECT_EQ(client.say("stats cachedump 1 0\r\n"), "END\r\n");
  EXPECT_EQ(client.say("lru_crawler mgdump all\r\n"), "OK\r\nmg YQ0KRU5E b\r\nEN\r\n");
  EXPECT_THAT(client.say("lru_crawler metadump all\r\n"),
              StartsWith("OK\r\nkey=a%0D%0AEND exp=-1 "));
}

TEST_F(SessionTest, ADelayedFlushHasHappenedWhenItsDelayIsOver) {
  client.say(set_command("k", "v") + "flush_all 3\r\n");
  clock.advance_ticks(3 * store::kTicksPerSecond - 1);
  EXPECT_EQ(client.say("mg k\r\n"), "HD\r\n");
  clock.advance_ticks(1);
  EXPECT_EQ(client.say("mg k\r\n"), "EN\r\n");
}

TEST_F(SessionTest, TheMemoryLimitCannotBeSetBeyondTheMachine) {
  EXPECT_THAT(client.say("cache_memlimit 999999999\r\n"), StartsWith("MEMLIMIT_ADJUST_FAILED"));
}

class FullSessionTest : public SessionTest {
 protected:
  FullSessionTest() : SessionTest{options_of({"-m", "4", "--shards", "1", "-M"})} {
    client.say(set_command("old", "value"));
    for (std::size_t i = 0; client.say(set_command(key_for(i), value_for(i, 900))) == "STORED\r\n";)
      ++i;
  }

  static constexpr std::string_view kRefusal = "SERVER_ERROR out of memory storing object\r\n";
};

TEST_F(FullSessionTest, ARefusedSetRemovesTheOldValue) {
  EXPECT_EQ(client.say(set_command("old", value_for(1, 5000))), kRefusal);
  EXPECT_EQ(client.say("mg old\r\n"), "EN\r\n");
}

TEST_F(FullSessionTest, OtherRefusedWritesKeepIt) {
  for (const std::size_t size : {5000, 500'000}) {
    EXPECT_EQ(client.say(set_command("old", value_for(1, size), "replace")), kRefusal);
    EXPECT_EQ(client.say(set_command("old", value_for(1, size), "append")), kRefusal);
  }
  EXPECT_EQ(client.say("get old\r\n"), value_reply("old", "value") + "END\r\n");
}

TEST_F(FullSessionTest, AFlushMakesRoomAtOnce) {
  EXPECT_EQ(client.say("flush_all\r\n" + set_command("k", value_for(1, 900'000))),
            "OK\r\nSTORED\r\n");
}

TEST(Turns, EndEarlyWhenTheirWritesHaveHadToEvictManyItems) {
  store::ManualClock clock;
  Service service{options_of({"-m", "4"}), clock};
  Conversation client{service};
  for (std::size_t number = 0; number < 200'000; ++number)
    client.say(set_command(std::to_string(number), "v"));
  for (std::size_t number = 0; number < 20; ++number)
    client.held += set_command("large" + std::to_string(number), std::string(20'000, 'v'));
  EXPECT_LT(client.take_turn().size(), repeated("STORED\r\n", 10).size());
  EXPECT_EQ(client.state, Session::State::kHasMoreToDo);
}

TEST(Dates, GoOnPast2038InEveryCommand) {
  store::ManualClock clock;
  Service service{options_of({}), clock};
  Conversation client{service};
  const std::string date = std::to_string(clock.read().unix_seconds + 500'000'000);
  for (const std::string& command :
       {"set k 0 " + date + " 1\r\nx", "ms k 1 T" + date + "\r\nx", "touch k " + date,
        "gat " + date + " k", "mg k T" + date, "md k I T" + date, "md k\r\nmg k N" + date}) {
    client.say("set k 0 100 1\r\nx\r\n" + command + "\r\n");
    EXPECT_TRUE(client.say("mg k t\r\n").starts_with("HD t500000000")) << command;
  }
  EXPECT_EQ(client.say("flush_all " + date + "\r\nme k\r\n").substr(0, 8), "OK\r\nME k");
  EXPECT_EQ(client.say("set k 0 1800000000000 1\r\nx\r\nmg k\r\n"), "STORED\r\nHD\r\n");
  EXPECT_EQ(client.say("touch k 4294967295\r\nmg k\r\n"), "TOUCHED\r\nEN\r\n") << "-1, unsigned";
}

TEST(MemoryLimits, CannotBeLoweredWhereFlushingIsRefused) {
  store::ManualClock clock;
  Service service{options_of({"-F"}), clock};
  Conversation client{service};
  EXPECT_TRUE(client.say("cache_memlimit 8\r\n").starts_with("MEMLIMIT_ADJUST_FAILED"));
  EXPECT_EQ(service.store.limit_bytes(), 64 * kMebibyte);
  EXPECT_EQ(client.say("cache_memlimit 65\r\n"), "OK\r\n");
}

TEST(PrefixDeletes, PastTheirLimitWaitAndEachGoesOnWithoutItsClient) {
  store::ManualClock clock;
  Service service{options_of({}), clock};
  Conversation last{service};
  EXPECT_EQ(last.say(set_command("a:1", "v")), "STORED\r\n");
  for (std::size_t count = 0; count < store::PrefixDeleter::kMostInProgress; ++count)
    EXPECT_EQ(Conversation{service}.say("delete_prefix a:\r\n"), "");
  Conversation waiting{service};
  EXPECT_EQ(waiting.say("delete_prefix b:\r\n"), "");

  Conversation quiet{service};
  EXPECT_EQ(quiet.say(set_command("c:1", "v") + "delete_prefix c: noreply\r\nget c:1\r\n"),
            "STORED\r\n");

  finish_maintenance(service.store);
  EXPECT_EQ(quiet.say("") + waiting.say(""), "");
  finish_maintenance(service.store);
  EXPECT_EQ(waiting.say(""), "OK\r\n");
  EXPECT_EQ(quiet.say(""), "END\r\n");
  EXPECT_EQ(last.say("get a:1\r\ndelete_prefix b:\r\nmn\r\n"), "END\r\n");
  finish_maintenance(service.store);
  EXPECT_EQ(last.wakes, 1);
  EXPECT_EQ(last.say(""), "OK\r\nMN\r\n");
}

TEST(PrefixDeletes, ThatAskForNoReplyShareAPass) {
  store::ManualClock clock;
  Service service{options_of({}), clock};
  Conversation client{service};
  EXPECT_EQ(client.say(set_command("a:1", "v") + set_command("ab", "v") + set_command("b:1", "v") +
                       "delete_prefix a: noreply\r\ndelete_prefix a:1 noreply\r\n"
                       "delete_prefix b: noreply\r\nget a:1 ab b:1\r\n"),
            repeated("STORED\r\n", 3));
  EXPECT_EQ(service.store.stats(clock.read())["prefix_deletes_active"], 3);
  finish_maintenance(service.store);
  EXPECT_EQ(client.say(""), value_reply("ab", "v") + "END\r\n");
}

}  // namespace
}  // namespace cuckood::server
