// The library against a server that follows a script. test_library.py has it meet a real one.
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <thread>

#include "client/library/client.hpp"
#include "client/library/request.hpp"
#include "client/library/socket.hpp"

namespace cuckood::client {
namespace {

using namespace std::chrono_literals;

// Takes one connection for each reply: reads a request, sends the reply and hangs up.
class ScriptedServer {
 public:
  explicit ScriptedServer(std::vector<std::string> replies) {
    sockaddr_in place{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t place_bytes = sizeof place;
    auto* const generic = reinterpret_cast<sockaddr*>(&place);
    EXPECT_EQ(::bind(listener_.get(), generic, place_bytes), 0);
    ::listen(listener_.get(), 8);
    ::getsockname(listener_.get(), generic, &place_bytes);
    address = "127.0.0.1:" + std::to_string(ntohs(place.sin_port));
    thread_ = std::jthread{[this, replies = std::move(replies)] {
      for (const std::string& reply : replies) {
        const Descriptor peer{::accept(listener_.get(), nullptr, nullptr)};
        std::array<char, 4096> request{};
        ::recv(peer.get(), request.data(), request.size(), 0);
        ::send(peer.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
      }
    }};
  }
  ~ScriptedServer() { ::shutdown(listener_.get(), SHUT_RDWR); }

  std::string address;

 private:
  Descriptor listener_{::socket(AF_INET, SOCK_STREAM, 0)};
  std::jthread thread_;
};

TEST(ClientTest, NonsenseIsABadReplyAndTheNextCallStartsAfresh) {
  for (const std::string& nonsense : std::vector<std::string>{
           "HTTP/1.1 400 Bad Request\r\n", "STORED\r\n", "VALUE other 0 1 1\r\nx\r\nEND\r\n",
           "VALUE k 0 1 1\r\nxyz\r\nEND\r\n", "VALUE k 0 -1 1\r\n", "VALUE k 0 99999999999 1\r\n",
           "VALUE k 4294967296 1\r\nx\r\nEND\r\n", "VALUE k\r\n", "VALUE k 0 1x\r\n", "\r\n",
           std::string(20'000, 'x')}) {
    const ScriptedServer server{{nonsense, "VALUE k 7 2 9\r\nhi\r\nEND\r\n"}};
    Client client{server.address, 20s};

    EXPECT_EQ(client.get("k").status, Status::kBadReply) << nonsense;
    const auto item = client.get("k");
    EXPECT_EQ(item->data, "hi");
    EXPECT_EQ(item->flags, 7U);
    EXPECT_EQ(item->cas, 9U);
  }
}

TEST(ClientTest, SilentServerTimesOut) {
  const ScriptedServer server{{}};
  EXPECT_EQ(Client(server.address, 1s).version().status, Status::kTimeout);
}

TEST(ClientTest, PipelineKeepsTheAnswersThatCameBeforeTheConnectionDropped) {
  const ScriptedServer server{{"STORED\r\nEND\r\nVALUE c 0 5 1\r\nab"}};

  const auto results =
      Client{server.address, 20s}.run(Pipeline{}.set("a", "1").get("b").get("c").remove("d"));

  ASSERT_EQ(results.size(), 4U);
  EXPECT_TRUE(results[0]);
  EXPECT_EQ(results[1].status, Status::kNotFound);
  EXPECT_FALSE(results[1].failed());
  EXPECT_EQ(results[2].status, Status::kDisconnected);
  EXPECT_EQ(results[3].status, Status::kDisconnected);
}

TEST(ClientTest, KeyThatWouldBeReadAsMoreThanAKeyIsNeverSent) {
  const ScriptedServer server{{"VERSION first\r\n"}};
  Client client{server.address, 20s};
  for (const std::string& key :
       std::vector<std::string>{"", "a b", "a\r\nflush_all", {"a\0b", 3}, std::string(251, 'k')}) {
    EXPECT_EQ(client.set(key, "v").status, Status::kInvalidArgument);
    EXPECT_EQ(client.get_many({"fine", key}).status, Status::kInvalidArgument);
    EXPECT_EQ(client.remove(key).status, Status::kInvalidArgument);
    EXPECT_EQ(client.delete_prefix(key).status, Status::kInvalidArgument);
  }
  // The server has one reply, for the first bytes that reach it.
  EXPECT_EQ(*client.version(), "first");
}

TEST(ClientTest, BadKeyFailsOnlyItsOwnStepOfAPipeline) {
  const ScriptedServer server{{"STORED\r\nNOT_FOUND\r\n"}};
  const auto results =
      Client{server.address, 20s}.run(Pipeline{}.set("a", "v").get("b c").remove("d").get(""));
  std::vector<Status> statuses(results.size());
  std::ranges::transform(results, statuses.begin(), &Outcome::status);
  EXPECT_EQ(statuses, (std::vector{Status::kOk, Status::kInvalidArgument, Status::kNotFound,
                                   Status::kInvalidArgument}));
}

TEST(ClientTest, KeyListingIsDecodedWithOrWithoutItsOpeningLine) {
  for (const std::string opening : {"", "OK\r\n"}) {
    const ScriptedServer server{
        {opening + "key=a%20%ffb exp=-1 size=70 \nkey=c exp=99 size=1\nEND\r\n"}};
    std::string seen;

    EXPECT_TRUE(Client(server.address, 20s).for_each_key([&](const KeyInfo& info) {
      seen +=
          info.key + '/' + std::to_string(info.expires_at) + '/' + std::to_string(info.bytes) + ';';
      return true;
    }));
    EXPECT_EQ(seen,
              "a \xff"
              "b/0/70;c/99/1;");
  }
}

TEST(ReplyTest, EveryBeginningOfAValueIsIncomplete) {
  for (const std::string_view wire :
       {"VALUE k 1 7 2\r\nEND\r\n\r\n\r\n", "VA 7 f1\r\nEND\r\n\r\n\r\n"}) {
    for (std::size_t bytes = 0; bytes < wire.size(); ++bytes) {
      EXPECT_EQ(parse_text_reply(wire.substr(0, bytes)).kind, Reply::Kind::kIncomplete) << bytes;
    }
    EXPECT_EQ(parse_text_reply(wire).data, "END\r\n\r\n");
    EXPECT_EQ(parse_text_reply(wire).wire_bytes, wire.size());
  }
}

TEST(RequestTest, TtlBeyondThirtyDaysBecomesAUnixTime) {
  EXPECT_EQ(to_exptime(std::chrono::days{30}), 2'592'000);
  EXPECT_GT(to_exptime(std::chrono::days{31}), std::time(nullptr));
  EXPECT_EQ(to_exptime(-5s), -1);
  EXPECT_THROW(to_exptime(std::chrono::years{100}), Failure);
}

TEST(AddressTest, UsualFormsAreRead) {
  const auto read = [](std::string_view text) {
    const Address address = Address::parse(text);
    return address.host + '|' + std::to_string(address.port) + '|' + address.path;
  };
  EXPECT_EQ(read(" cache:99 "), "cache|99|");
  EXPECT_EQ(read("cache"), "cache|11211|");
  EXPECT_EQ(read(":99"), "127.0.0.1|99|");
  EXPECT_EQ(read("99"), "127.0.0.1|99|");
  EXPECT_EQ(read("[::1]:99"), "::1|99|");
  EXPECT_EQ(read("::1"), "::1|11211|");
  EXPECT_EQ(read("./cache.sock"), "|0|./cache.sock");
  for (const char* text : {"", "cache:", "cache:0", "cache:65536", "[::1", "[::1]9", "tcp://a:1"}) {
    EXPECT_THROW(Address::parse(text), Failure) << text;
  }
}

}  // namespace
}  // namespace cuckood::client
