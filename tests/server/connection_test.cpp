#include "server/net/connection.hpp"

#include <gmock/gmock.h>

#include "tests/server/conversation.hpp"

namespace cuckood::server {
namespace {

// A client at the other end of no socket.
struct FakeTransport final : Transport {
  Moved read(std::span<iovec> pieces) override {
    std::size_t size = 0;
    for (const iovec piece : pieces)
      size += unread.copy(static_cast<char*>(piece.iov_base), piece.iov_len, size);
    unread.erase(0, size);
    return {size, size == 0 && has_closed};
  }
  Moved write(std::span<iovec> pieces) override {
    if (throws) throw std::bad_alloc{};
    const std::size_t before = received.size();
    for (const iovec piece : pieces) {
      const std::size_t taken = std::min(piece.iov_len, room);
      received.append(static_cast<const char*>(piece.iov_base), taken);
      room -= taken;
    }
    return {received.size() - before, has_reset};
  }
  [[nodiscard]] std::size_t unread_bytes() const override { return unread.size(); }
  [[nodiscard]] std::size_t undelivered_bytes() const override { return undelivered; }
  void acknowledge_input() override {}
  void end_writing() override { ++times_writing_ended; }
  void discard_on_closing() override {}
  void probe() override { ++probes; }
  [[nodiscard]] bool has_gone() const override { return has_reset; }
  [[nodiscard]] ReadNeeds read_needs() const override { return needs; }

  std::string unread;
  std::string received;
  std::size_t room = SIZE_MAX;
  std::size_t undelivered = 0;
  bool throws = false;
  bool has_closed = false;
  bool has_reset = false;
  int times_writing_ended = 0;
  int probes = 0;
  ReadNeeds needs = ReadNeeds::kReadableSocket;
};

class ConnectionTest : public testing::Test {
 protected:
  using enum Connection::State;

  // Gives it turns for as long as an event loop would.
  Connection::State run(std::string_view more_input = "") {
    peer->unread += more_input;
    Connection::Wants wants;
    do {
      connection.take_turn();
      wants = connection.wants();
    } while (connection.state() != kClosed &&
             (wants.another_turn ||
              (wants.readable && (!peer->unread.empty() || peer->has_closed)) ||
              (wants.writable && peer->room != 0)));
    return connection.state();
  }

  Connection::State check_after(store::Tick seconds) {
    connection.check(clock.read());
    clock.advance_seconds(seconds);
    connection.check(clock.read());
    return connection.state();
  }

  // Values that have begun to arrive on other connections, until one has to wait.
  void make_transfers_tight() {
    while (!service.transfers.is_tight()) {
      others.push_back(std::make_unique<Conversation>(service));
      others.back()->say("set other 0 0 1000000\r\n");
    }
  }

  std::uint64_t total(Totals::Name name) const { return service.counts.totals()[name]; }

  const std::string large = store::value_for(1, 1'000'000);
  store::ManualClock clock;
  Service service{options_of({"-m", "8", "-o", "idle_timeout=60"}), clock};
  std::unique_ptr<WorkerBuffers> buffers =
      std::make_unique<WorkerBuffers>(service.counts.of_thread(0));
  int wakes = 0;
  FakeTransport* peer = new FakeTransport;
  Connection connection{
      service, *buffers,
      Traveller::of(service.store,
                    service.clients.add(Descriptor{}, {Encryption::kNone}, clock.read().tick),
                    std::unique_ptr<Transport>{peer}),
      [this] { ++wakes; }};
  std::vector<std::unique_ptr<Conversation>> others;
};

TEST_F(ConnectionTest, BetweenRequestsItWaitsOnlyToRead) {
  EXPECT_EQ(run("mn\r\nge"), kReading);
  EXPECT_EQ(run("t k\r\n"), kReading);
  EXPECT_EQ(peer->received, "MN\r\nEND\r\n");
  EXPECT_THAT(connection.wants(), testing::FieldsAre(true, false, false, false));
}

TEST_F(ConnectionTest, ItsSocketBuffersCostItOnlyWhenTheyTakeMuchOfAFullContainer) {
  CgroupMemory container{.limit = 16 * kMebibyte, .free_bytes = 10 * kMebibyte};
  service.memory.stay_within([&] { return container; });
  service.memory.follow();
  ASSERT_TRUE(service.memory.binds());
  run(set_command("k", large) + "get k\r\n");
  peer->undelivered = 100'000;
  EXPECT_EQ(check_after(10), kReading);

  container.socket_bytes = 2 * kMebibyte;
  service.memory.follow();
  connection.check(clock.read());
  peer->undelivered -= 40'000;
  clock.advance_seconds(1);
  connection.check(clock.read());
  EXPECT_EQ(connection.state(), kReading) << "its client is still reading";
  EXPECT_EQ(check_after(1), kClosed);
  EXPECT_EQ(total("stalled_kicks"), 1);
}

TEST_F(ConnectionTest, AWatcherWhoseInputHasEndedStaysUntilItIsFoundToHaveGone) {
  peer->has_closed = true;
  EXPECT_EQ(run("watch\r\n"), kParked);
  EXPECT_EQ(check_after(1), kParked);
  EXPECT_EQ(peer->probes, 1);
  peer->has_reset = true;
  EXPECT_EQ(check_after(1), kClosed);
}

TEST_F(ConnectionTest, ALongPipelineAsksForAnotherTurn) {
  peer->unread = repeated("mn\r\n", 1000);
  connection.take_turn();
  EXPECT_EQ(connection.state(), kRunning);
  EXPECT_THAT(connection.wants(), testing::FieldsAre(false, false, true, false));
  EXPECT_EQ(run(), kReading);
  EXPECT_EQ(peer->received, repeated("MN\r\n", 1000));
}

TEST_F(ConnectionTest, WhileAReplyIsUnsentRequestsAreTakenButNotRun) {
  run(set_command("k", large));
  peer->room = 100;
  EXPECT_EQ(run("get k\r\n"), kSending);
  EXPECT_THAT(connection.wants(), testing::FieldsAre(true, true, false, true));
  EXPECT_EQ(run("delete k\r\n"), kSending);
  EXPECT_EQ(peer->unread, "");
  EXPECT_EQ(total("delete_hits"), 0);

  peer->room = SIZE_MAX;
  EXPECT_EQ(run(), kReading);
  EXPECT_TRUE(peer->received == "STORED\r\n" + value_reply("k", large) + "END\r\nDELETED\r\n");
  EXPECT_EQ(service.store.transfer_pages(), 0);
}

TEST_F(ConnectionTest, ItParksUntilItIsWoken) {
  make_transfers_tight();
  const std::string request = set_command("k", large);
  EXPECT_EQ(run(request.substr(0, 1000)), kParked);
  EXPECT_THAT(connection.wants(), testing::FieldsAre(false, false, false, true));
  EXPECT_EQ(check_after(100), kParked) << "waiting for the server is neither a stall nor idleness";
  EXPECT_EQ(wakes, 0);

  others.clear();
  EXPECT_EQ(wakes, 1);
  EXPECT_EQ(run(request.substr(1000)), kReading);
  EXPECT_EQ(peer->received, "STORED\r\n");
}

TEST_F(ConnectionTest, AValueThatWasPausedForLackOfMemoryIsWokenToo) {
  const std::string request = set_command("k", large);
  ASSERT_EQ(run(request.substr(0, 100'000)), kReading);
  store::PageBuffer hog{service.store};
  while (!service.transfers.is_exhausted()) hog.append(large);
  EXPECT_EQ(run(request.substr(100'000)), kParked);
  EXPECT_EQ(wakes, 0);

  hog.clear();
  EXPECT_EQ(wakes, 1);
  EXPECT_EQ(run(), kReading);
  EXPECT_EQ(peer->received, "STORED\r\n");
}

TEST_F(ConnectionTest, APausedValueThatHoldsNoPagesIsNotDroppedHoweverLongItWaits) {
  store::PageBuffer hog{service.store};
  while (!service.transfers.is_exhausted()) hog.append(large);
  ASSERT_EQ(run(set_command("k", large.substr(0, 20'000))), kParked);
  ASSERT_EQ(check_after(100), kParked);

  hog.clear();
  EXPECT_EQ(run(), kReading);
  EXPECT_EQ(peer->received, "STORED\r\n");
}

TEST_F(ConnectionTest, TheTimeForWhichAValueWasPausedIsNotHeldAgainstItLater) {
  const std::string request = set_command("k", large);
  ASSERT_EQ(run(request.substr(0, 100'000)), kReading);
  make_transfers_tight();
  store::PageBuffer hog{service.store};
  while (!service.transfers.is_exhausted()) hog.append(large);
  ASSERT_EQ(run(request.substr(100'000, 1000)), kParked);
  ASSERT_EQ(check_after(2), kParked);

  hog.clear();
  ASSERT_EQ(run(), kReading);
  EXPECT_EQ(check_after(2), kReading);
  EXPECT_EQ(check_after(1), kClosed);
}

TEST_F(ConnectionTest, ShortPausesDoNotExcuseATrickle) {
  ASSERT_EQ(run(set_command("k", large).substr(0, 100'000)), kReading);
  make_transfers_tight();
  for (int seconds = 0; seconds < 2; ++seconds) {
    ASSERT_EQ(check_after(1), kReading);
    store::PageBuffer hog{service.store};
    while (!service.transfers.is_exhausted()) hog.append(large);
    ASSERT_EQ(run("v"), kParked);
    hog.clear();
    ASSERT_EQ(run(), kReading);
  }
  EXPECT_EQ(check_after(1), kClosed);
}

// A worker that was kept off its core may see its timer before it sees its sockets.
TEST_F(ConnectionTest, ASenderIsNotDroppedForInputThatTheWorkerHasYetToRead) {
  const std::string request = set_command("k", large);
  run(request.substr(0, 100'000));
  make_transfers_tight();
  connection.check(clock.read());
  peer->unread = request.substr(100'000);
  ASSERT_EQ(check_after(100), kReading);
  run();
  EXPECT_EQ(peer->received, "STORED\r\n");
}

TEST_F(ConnectionTest, NorIsAReaderForRoomThatTheWorkerHasYetToFill) {
  run(set_command("k", large));
  peer->room = 0;
  run("get k\r\n");
  make_transfers_tight();
  peer->room = 100'000;
  EXPECT_EQ(check_after(100), kSending);
  EXPECT_EQ(check_after(3), kClosed);
}

TEST_F(ConnectionTest, NorIsOneWhoseRepliesArePaced) {
  run(set_command("k", std::string(1000, 'v')));
  for (int gets = 0; gets < 5000; ++gets) peer->unread += "get k\r\n";
  connection.take_turn();
  make_transfers_tight();
  connection.take_turn();
  EXPECT_EQ(check_after(100), kPacing);
}

TEST_F(ConnectionTest, NorIsOneIdleWhoseRequestTheWorkerHasYetToRead) {
  run("mn\r\n");
  peer->unread = "mn\r\n";
  EXPECT_EQ(check_after(100), kReading);
  run();
  EXPECT_EQ(peer->received, "MN\r\nMN\r\n");
}

TEST_F(ConnectionTest, RepliesArePacedOnlyWhileTransferMemoryIsTight) {
  run(set_command("k", std::string(5000, 'v')));
  make_transfers_tight();
  peer->unread = "get k k k\r\n";
  connection.take_turn();
  EXPECT_EQ(connection.state(), kPacing);
  EXPECT_THAT(connection.wants(), testing::FieldsAre(false, true, false, true));
  EXPECT_EQ(total("get_hits"), 1);

  others.clear();
  EXPECT_EQ(check_after(0), kRunning);
}

TEST_F(ConnectionTest, AStalledReaderIsDroppedOnlyWhenOthersNeedItsMemory) {
  run(set_command("k", large));
  peer->room = 0;
  run("get k\r\n");
  EXPECT_EQ(check_after(100), kSending);
  make_transfers_tight();
  EXPECT_EQ(check_after(0), kClosed);
  EXPECT_EQ(total("stalled_kicks"), 1);
}

TEST_F(ConnectionTest, ASilentClientIsDroppedAfterTheIdleTimeout) {
  run("mn\r\n");
  EXPECT_EQ(check_after(59), kReading);
  EXPECT_EQ(check_after(2), kClosed);
  EXPECT_EQ(total("idle_kicks"), 1);
}

TEST_F(ConnectionTest, AClientThatIsStillTakingItsReplyIsNotIdle) {
  run("mn\r\n");
  for (peer->undelivered = 5; peer->undelivered != 0; --peer->undelivered)
    ASSERT_EQ(check_after(50), kReading);
  EXPECT_EQ(check_after(50), kReading);
  EXPECT_EQ(check_after(11), kClosed);
}

TEST_F(ConnectionTest, NorIsOneThatHasJustFinishedASlowTransfer) {
  const std::string request = set_command("k", large, "set")
                                  .insert(std::string_view{"set k 0 0 1000000"}.size(), " noreply");
  run(request.substr(0, 1000));
  clock.advance_seconds(100);
  run(request.substr(1000));
  peer->room = 100;
  run("get k\r\n");
  clock.advance_seconds(100);
  peer->room = SIZE_MAX;
  run();
  EXPECT_EQ(check_after(59), kReading);
}

TEST_F(ConnectionTest, AFastValueOvertakesThoseThatWait) {
  make_transfers_tight();
  ASSERT_EQ(run(set_command("k", large.substr(0, 900'000))), kParked);
  check_after(0);
  EXPECT_EQ(wakes, 1);
  EXPECT_EQ(run(), kReading);
  EXPECT_EQ(peer->received, "STORED\r\n");
  EXPECT_EQ(others.back()->wakes, 0);
}

TEST_F(ConnectionTest, ATrickleDoesNotThoughItFillsTheSocketInTime) {
  make_transfers_tight();
  ASSERT_EQ(run("set k 0 0 900000\r\n"), kParked);
  for (int checks = 0; checks < 100; ++checks) {
    peer->unread += std::string(1000, 'v');
    connection.check(clock.read());
  }
  EXPECT_EQ(wakes, 0);
}

TEST_F(ConnectionTest, AValueThatStartsLateStillOvertakes) {
  make_transfers_tight();
  ASSERT_EQ(run("set k 0 0 900000\r\n"), kParked);
  for (int checks = 0; checks < 10; ++checks) connection.check(clock.read());
  peer->unread += large.substr(0, 60'000);
  connection.check(clock.read());
  EXPECT_EQ(wakes, 1);
}

TEST_F(ConnectionTest, OneThatSendsSteadilyKeepsItsPlaceInTheFastLane) {
  make_transfers_tight();
  run("set k 0 0 900000\r\n" + large.substr(0, 60'000));
  check_after(0);
  TransferBudget::Reservation another{service.transfers, store::kOtherKeys, 28, [] {}};
  another.hurry();
  ASSERT_FALSE(another.is_granted());
  for (int seconds = 0; seconds < 8; ++seconds) {
    clock.advance_seconds(1);
    run(large.substr(0, 100'000));
    ASSERT_EQ(check_after(0), kReading);
  }
}

TEST_F(ConnectionTest, OneThatDawdlesInTheFastLaneIsDroppedOnlyIfAnotherWaitsForIt) {
  make_transfers_tight();
  run(set_command("k", large.substr(0, 900'000)).substr(0, 100'000));
  check_after(0);
  ASSERT_EQ(run(), kReading);
  EXPECT_EQ(check_after(1), kReading);

  TransferBudget::Reservation another{service.transfers, store::kOtherKeys, 28, [] {}};
  another.hurry();
  ASSERT_FALSE(another.is_granted());
  EXPECT_EQ(check_after(0), kClosed);
}

TEST_F(ConnectionTest, AnExceptionEndsOnlyThisConnectionAndLeavesNoReplyBehind) {
  peer->throws = true;
  EXPECT_EQ(run("mn\r\n"), kClosed);
  EXPECT_EQ(total("error_kicks"), 1);
  EXPECT_TRUE(buffers->workspace.output.empty());
}

TEST_F(ConnectionTest, QuitClosesAtOnceIfNoInputFollows) {
  EXPECT_EQ(run("mn\r\nquit\r\n"), kClosed);
  EXPECT_EQ(peer->received, "MN\r\n");
}

TEST_F(ConnectionTest, AfterQuitWithUnreadInputItLingersUntilTheClientCloses) {
  EXPECT_EQ(run("quit\r\n" + repeated("mn\r\n", 100'000)), kLingering);
  EXPECT_EQ(peer->unread, "");
  EXPECT_EQ(peer->times_writing_ended, 1);
  peer->has_closed = true;
  EXPECT_EQ(run(), kClosed);
  EXPECT_EQ(peer->received, "");
}

TEST_F(ConnectionTest, ItDoesNotLingerForEver) {
  run("quit\r\n" + repeated("mn\r\n", 100'000));
  EXPECT_EQ(check_after(1), kLingering);
  EXPECT_EQ(check_after(2), kClosed);
}

TEST_F(ConnectionTest, AfterAHalfCloseItAnswersWhatHasArrived) {
  peer->room = 0;
  run("mn\r\n");
  peer->has_closed = true;
  EXPECT_EQ(run("mn\r\nget unfinished"), kSending);
  peer->room = SIZE_MAX;
  EXPECT_EQ(run(), kClosed);
  EXPECT_EQ(peer->received, "MN\r\nMN\r\n");
}

TEST_F(ConnectionTest, DrainingAnswersWhatHasArrivedAndCloses) {
  connection.drain();
  EXPECT_EQ(run(repeated("mn\r\n", 50'000)), kClosed);
  EXPECT_TRUE(peer->received == repeated("MN\r\n", 50'000));
}

TEST_F(ConnectionTest, AFailedWriteCloses) {
  peer->has_reset = true;
  EXPECT_EQ(run("mn\r\n"), kClosed);
}

TEST_F(ConnectionTest, ItWaitsForWhateverTheTransportNeedsInOrderToRead) {
  peer->needs = Transport::ReadNeeds::kWritableSocket;
  EXPECT_THAT(connection.wants(), testing::FieldsAre(false, true, false, false));
  peer->needs = Transport::ReadNeeds::kNothing;
  EXPECT_THAT(connection.wants(), testing::FieldsAre(false, false, true, false));
}

}  // namespace
}  // namespace cuckood::server
