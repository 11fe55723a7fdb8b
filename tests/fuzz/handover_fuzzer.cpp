// Whatever one server sends another in a handover, it is taken or refused, and no page leaks.
//
// The first byte holds the settings, and the rest is the stream.
#include "server/handover/meeting.hpp"
#include "server/handover/tunnel.hpp"
#include "tests/fuzz/recording.hpp"
#include "tests/fuzz/small_service.hpp"
#include "tests/store/memory_disk.hpp"

namespace cuckood::fuzz {
namespace {

namespace handover = store::handover;
using server::Frame;

enum Setting : std::uint8_t {
  kReaderMask = 3,
  kHasDisk = 4,
  kSharesDisk = 8,
  kCompresses = 16,
  kNoEviction = 32,
  kPadded = 64,  // With parts of a large value, for which a short input has no room.
};
enum Reader : std::uint8_t { kInflow, kOutflow, kTunnel, kOffer };

struct Peer {
  explicit Peer(std::size_t settings) : cache{config_for(settings)} {
    if ((settings & (kHasDisk | kNoEviction)) != kHasDisk) return;
    cache.store.use_disk(disk, {.largest_item_bytes = 64 << 10, .reader_threads = 1});
    terms.shares_disk = (settings & kSharesDisk) != 0;
  }
  static store::Config config_for(std::size_t settings) {
    store::Config config = small_store((settings & kNoEviction) == 0);
    config.compresses = (settings & kCompresses) != 0;
    return config;
  }

  store::MemoryDisk disk{256 << 10};
  store::Cache cache;
  handover::Switch terms;
  handover::Progress progress;
  std::string out;
};

template <class Take>
void for_each_frame(std::string_view stream, Take take) try {
  while (const std::optional<Frame> frame = Frame::take_from(stream)) take(*frame);
} catch (const std::runtime_error& refusal) {
  require(is_printable(refusal.what()), "a refusal can be logged");
}

void read_as_successor(std::size_t settings, std::string stream) {
  for (std::uint8_t part = 0; part < 3 && (settings & kPadded) != 0; ++part)
    store::FrameWriter{stream, handover::Kind::kLargePart}
        .put(std::uint8_t{0})
        .put_bytes(std::string(store::kPageBytes, 'v'));
  Peer peer{settings};
  store::Store& store = peer.cache.store;
  handover::Inflow& inflow = store.inflow();
  const store::Waker wake = [] {};
  inflow.ask(peer.terms, peer.progress, {wake, wake}, peer.out);
  std::unique_ptr<handover::Inflow::Pull> pull;
  for_each_frame(stream, [&](Frame frame) {
    inflow.take(frame);
    if (!pull) pull = inflow.pull(std::array<std::string, 1>{"k"}, wake, store.now());
    inflow.step(1000, peer.out);
  });
  inflow.go_on_alone();
  require(!pull || pull->is_done(), "no command is left waiting");
  require(peer.cache.stats()["curr_items"] <= peer.progress.items_moved, "no item is made up");
  for (store::Scan scan = store::Internals::scan(store); !scan.done();) {
    scan.step(1000, store.now(), [&](store::ItemView item) {
      require(item.value_size() <= store.limit_bytes() / 2, "no value is too large to expand");
    });
  }
  require_no_lost_pages(store);
}

void read_as_old_server(std::size_t settings, std::string_view stream) {
  Peer peer{settings};
  for (const std::size_t size : {0, 10, 40'000})
    peer.cache.set(store::key_for(size), store::value_for(size, size));
  const auto outflow = peer.cache.store.outflow(peer.terms, peer.progress, [] {});
  while (!outflow->is_ready()) {
    for (const store::Job& job : peer.cache.store.jobs()) {
      if (std::string_view{job.name} == "disk-writer") job.step();
    }
  }
  outflow->start(peer.out);
  for_each_frame(stream, [&](Frame frame) { outflow->take(frame), outflow->step(peer.out); });
  outflow->take_back(false);
  require(peer.cache.stats()["curr_items"] + peer.progress.items_moved <= 3,
          "no item is in two places");
  require_no_lost_pages(peer.cache.store);
}

// Each client that arrives goes on with its session.
struct Arrivals final : server::Tunnel::Host, SmallService {
  void watch(int /*socket*/, server::Tunnel::Id /*id*/) override {}
  Pair make_pair(const std::string& /*address*/) override {
    return {.transport = std::make_unique<Recording>("END\r\n")};
  }
  void adopt(server::Traveller traveller) override {
    server::Session session{service, *workspace, *traveller.client, [] {}};
    session.resume(traveller.bookmark);
    std::array<char, 4096> input;
    static_cast<void>(session.run({input.data(), traveller.unread.take(input)}, clock.read()));
    workspace->output.clear();
  }
};

void read_as_tunnel(std::string_view stream) {
  Arrivals host;
  auto link = std::make_unique<Recording>(stream);
  server::Passage* const passage = link.get();
  server::Tunnel tunnel{
      host.service, {{}, std::move(link), passage}, server::Tunnel::Side::kSuccessor, host};
  while (!tunnel.has_ended()) tunnel.step();
  require(host.service.handover.relayed_connections == 0, "no connection is left");
  require_no_lost_pages(host.service.store);
}

}  // namespace

void test_one(std::string_view input) {
  const std::size_t settings = take_number(input, 1);
  const std::size_t reader = settings & kReaderMask;
  if (reader == kInflow) return read_as_successor(settings, std::string{input});
  if (reader == kOutflow) return read_as_old_server(settings, input);
  if (reader == kTunnel) return read_as_tunnel(input);
  Recording passage;
  for_each_frame(input,
                 [&](Frame frame) { static_cast<void>(server::Offer::read(frame, &passage)); });
}

}  // namespace cuckood::fuzz
