// Requests in any dialect, from two connections through to a small store.
//
// The first byte holds the settings. The rest is sent as it is, but for escapes (see Escape), with
// which a short input can fill the store, let time pass or change connection.
#include <vector>

#include "client/bench/dialect.hpp"
#include "tests/fuzz/small_store.hpp"
#include "tests/server/conversation.hpp"
#include "tests/store/memory_disk.hpp"
#include "tests/support/memory_file.hpp"

namespace cuckood::fuzz {
namespace {

using server::Session;

constexpr char kEscape = '\xfe';
enum Escape : char {
  kRepeat = 'r',  // Two bytes follow: how many more of the last byte.
  kValue = 'v',   // Two bytes follow: a quarter of a length. Stands for that length and its block.
  kWait = 'w',    // One byte follows: seconds.
  kSwitch = 's',  // To the other connection.
};
constexpr std::size_t kMaxExpandedBytes = 3 * store::kMiB;

const MemoryFile kUsersFile{"user:secret\n"};
// The user may change most keys, but only read some, and not even that for others.
const MemoryFile kTenantsFile{R"(
[tenants.rest]
users = "user"
[tenants.own]
prefixes = ["k", "foo"]
reserve = "30%"
users = "user"
[tenants.shown]
prefixes = ["key", "b"]
readers = "user"
[tenants.hidden]
prefixes = ["a", "k2"]
)"};

struct Settings {
  explicit Settings(std::size_t bits)
      : packet_bytes{std::array<std::size_t, 4>{kMaxExpandedBytes, 1, 7, 1500}[bits & 3]} {
    const store::Config small = small_store((bits & 4) == 0);
    options.memory_bytes = small.memory_bytes;
    options.shards = small.shards;
    options.evicts = small.evicts;
    options.eviction = static_cast<store::Eviction>((bits >> 6) % 3);
    options.compresses = bits >> 6 == 3;
    has_disk = options.evicts && (bits & 64) != 0;
    options.max_item_bytes = 256 * 1024;
    options.uses_cas = (bits & 8) == 0;
    options.allows_flush = options.allows_dumps = options.allows_watching = (bits & 16) == 0;
    if ((bits & 32) != 0) options.users_file = kUsersFile.path();
    if ((bits & 40) == 40) options.tenants_file = kTenantsFile.path();
  }

  std::size_t packet_bytes;
  bool has_disk;
  server::Options options;
};

// A session's buffers have room to spare, in which a sanitizer would miss an overrun. These do not.
void parse_and_answer_in_tight_buffers(std::string_view bytes) {
  constexpr protocol::Result kLongest{.has_value = true,
                                      .is_stale = true,
                                      .was_claimed = true,
                                      .flags = UINT32_MAX,
                                      .idle_seconds = UINT32_MAX,
                                      .cas = UINT64_MAX,
                                      .size = INT32_MAX,
                                      .seconds_left = INT64_MAX,
                                      .number = UINT64_MAX};
  std::vector<char> frame(protocol::kMaxReplyFrameBytes);
  protocol::Parser parser;
  protocol::KeyBuffer key;
  while (true) {
    protocol::Command command;
    const std::size_t length = parser.parse(bytes, command, key);
    if (length == 0 || command.closes) return;
    require(length <= bytes.size(), "a command is in the input");
    if (command.has_key()) {
      require(!command.key.empty() && command.key.size() <= store::kMaxKeyBytes, "a key fits");
      protocol::write_foot(protocol::write_head(frame.data(), command, kLongest), command,
                           kLongest);
    }
    const std::size_t block = command.has_data ? command.data_size + command.terminator_size() : 0;
    bytes.remove_prefix(std::min(length + block, bytes.size()));
  }
}

// A client that reads all its replies, and connects again when it is hung up on.
class Caller {
 public:
  Caller(server::Service& service, std::size_t packet_bytes)
      : service_{service}, packet_bytes_{packet_bytes} {}

  void send(std::string_view bytes) {
    // Past its start a long write goes in larger packets, or the fuzzer would do little else.
    for (std::size_t at = 0, size = 0; at < bytes.size(); at += size) {
      if (!conversation_) connect(bytes[at]);
      size = std::max(packet_bytes_, at > 300 ? at / 4 : 0);
      std::string replies = conversation_->say(bytes.substr(at, size));
      while (disk_step(service_.store) || (conversation_->state == Session::State::kWaiting &&
                                           service_.store.maintenance_step())) {
        replies += conversation_->say("");
      }
      require_whole(replies);
      if (conversation_->is_over()) return conversation_.reset();
      require(conversation_->state == Session::State::kWaiting ||
                  conversation_->held.size() <= Session::kMaxPartialRequestBytes,
              "a connection holds little of an unfinished request");
    }
  }

 private:
  void connect(char first_byte) {
    conversation_.emplace(service_);
    const bool is_binary = first_byte == protocol::kBinaryRequestMagic;
    parse_reply_ = bench::parser_for(is_binary ? bench::Protocol::kBinary : bench::Protocol::kText);
  }

  void require_whole(std::string_view replies) const {
    while (!replies.empty()) {
      const client::Reply reply = parse_reply_(replies);
      require(reply.kind != client::Reply::Kind::kIncomplete, "every reply is whole");
      replies.remove_prefix(reply.wire_bytes);
    }
  }

  server::Service& service_;
  const std::size_t packet_bytes_;
  std::optional<server::Conversation> conversation_;
  client::ReplyParser parse_reply_ = nullptr;
};

void play(std::string_view input, server::Service& service, store::ManualClock& clock,
          std::size_t packet_bytes) {
  std::array callers{Caller{service, packet_bytes}, Caller{service, packet_bytes}};
  std::size_t speaker = 0;
  std::size_t sent_bytes = 0;
  std::string unsent;
  const auto send = [&] {
    const std::vector<char> exact{unsent.begin(), unsent.end()};
    parse_and_answer_in_tight_buffers({exact.data(), exact.size()});
    callers[speaker].send(unsent);
    sent_bytes += std::exchange(unsent, {}).size();
  };
  while (!input.empty() && sent_bytes + unsent.size() < kMaxExpandedBytes) {
    const std::string_view plain = input.substr(0, input.find(kEscape));
    unsent += plain;
    input.remove_prefix(plain.size());
    if (input.empty()) break;

    const auto escape = static_cast<char>(take_number(input, 2));
    if (escape == kRepeat && !unsent.empty()) {
      unsent.append(take_number(input, 2), unsent.back());
    } else if (escape == kValue) {
      const std::size_t size = 4 * take_number(input, 2);
      unsent += std::to_string(size) + "\r\n" + std::string(size, 'v') + "\r\n";
    } else if (escape == kWait) {
      send();
      clock.advance_seconds(static_cast<store::Tick>(take_number(input, 1)));
      finish_maintenance(service.store);
    } else if (escape == kSwitch) {
      send();
      speaker ^= 1;
    } else {
      unsent += escape;
    }
  }
  send();
}

}  // namespace

void test_one(std::string_view input) {
  const Settings settings{take_number(input, 1)};
  store::ManualClock clock;
  store::MemoryDisk disk{settings.has_disk ? store::kMiB : 0};
  server::Service service{settings.options, clock};
  if (settings.has_disk) {
    service.store.use_disk(disk, {.largest_item_bytes = settings.options.max_item_bytes,
                                  .reader_threads = 1,
                                  .fingerprint_bits = 6});
  }
  play(input, service, clock, settings.packet_bytes);
  require_no_lost_pages(service.store);
}

}  // namespace cuckood::fuzz
