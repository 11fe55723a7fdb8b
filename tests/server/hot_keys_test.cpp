#include <gmock/gmock.h>

#include "tests/server/conversation.hpp"

namespace cuckood::server {
namespace {

using testing::HasSubstr;
using testing::Not;

class HotKeysTest : public testing::Test {
 protected:
  // One read in twenty is of `hot`. The others are of ever new keys, half on each worker.
  void read_for(store::Tick seconds, std::size_t per_tick, const std::string& hot) {
    for (store::Tick tick = 0; tick < seconds * store::kTicksPerSecond; ++tick) {
      std::string requests;
      for (std::size_t i = 0; i < per_tick; ++i) {
        requests += "get " + (++reads % 20 == 0 ? hot : store::key_for(reads)) + "\r\n";
      }
      (tick % 2 == 0 ? client : other).say(requests);
      clock.advance_ticks(1);
    }
  }

  std::string hot_keys() { return client.say("stats hotkeys\r\n"); }

  double figure(const std::string& name) {
    const std::string reply = hot_keys();
    return std::stod(reply.substr(reply.find(name) + name.size()));
  }

  store::ManualClock clock;
  Service service{options_of({"-t", "2"}), clock};
  Conversation client{service, 0};
  Conversation other{service, 1};
  std::size_t reads = 0;
};

TEST_F(HotKeysTest, AKeyWithATwentiethOfTheReadsIsNamedAloneWithinFiveSeconds) {
  read_for(5, 20'000, "first");
  EXPECT_THAT(hot_keys(), HasSubstr("STAT requests_1_key first\r\n"));
  EXPECT_THAT(hot_keys(), Not(HasSubstr("requests_2_key")));
  EXPECT_NEAR(figure("requests_1_share"), 0.05, 0.02);
  EXPECT_NEAR(figure("requests_1_per_second"), 4000, 1600);

  read_for(5, 20'000, "second");
  EXPECT_THAT(hot_keys(), HasSubstr("STAT requests_1_key second\r\n"));
  EXPECT_THAT(hot_keys(), Not(HasSubstr("first")));
}

TEST_F(HotKeysTest, SoIsOneUnderALightLoad) {
  read_for(5, 25, "hot");
  EXPECT_THAT(hot_keys(), HasSubstr("STAT requests_1_key hot\r\n"));
}

TEST_F(HotKeysTest, ALargeValueThatIsSeldomReadLeadsByBytes) {
  client.say(set_command("large", std::string(500'000, 'v')));
  clock.advance_seconds(60);
  EXPECT_EQ(hot_keys(), "STAT hotkeys_status enabled\r\nEND\r\n");
  read_for(1, 20'000, "hot");
  client.say("get small\r\nget large\r\n");
  EXPECT_THAT(hot_keys(), HasSubstr("STAT bytes_1_key large\r\n"));
  EXPECT_THAT(hot_keys(), HasSubstr("STAT requests_1_key hot\r\n"));
}

TEST_F(HotKeysTest, AKeyCannotBreakOutOfItsLine) {
  for (int i = 0; i < 10; ++i) client.say("mg dTo3IA0KJf8= b\r\n");
  EXPECT_THAT(hot_keys(), HasSubstr("STAT requests_1_key u:7%20%0D%0A%25%FF\r\n"));
}

TEST_F(HotKeysTest, NoneAreNamedWhenDumpsAreOff) {
  Service discreet{options_of({"-X"}), clock};
  EXPECT_EQ(Conversation{discreet}.say("mg key q\r\nmg key q\r\nstats hotkeys\r\n"),
            "STAT hotkeys_status disabled\r\nEND\r\n");
}

}  // namespace
}  // namespace cuckood::server
