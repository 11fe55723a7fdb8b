// cuckood, with a thread that never lets a table rest. It takes cuckood's options.
//
// PLANTED_BUG makes that thread also move items in one of two wrong ways, for the checker to catch.
// FINGERPRINT_BITS makes keys collide in the index of the disk.
#include <csignal>
#include <cstdlib>
#include <thread>

#include "server/app/serve.hpp"
#include "server/net/listen.hpp"
#include "server/os/log.hpp"
#include "store/engine/background_threads.hpp"
#include "tests/store/fixture.hpp"
#include "tests/store/internals.hpp"

namespace cuckood::server {
namespace {

using store::Entry;
using store::Store;

constexpr std::chrono::microseconds kPause{200};

// The store shrinks by itself each table that this has grown.
void rebuild_a_table(Store& store, std::size_t turn) {
  const std::size_t shards = store.config().shards;
  const auto kind = turn / shards % 3 == 0 ? store::Rebuild::kGrow : store::Rebuild::kReseed;
  store::begin_rebuild(store::Internals::shard(store, turn % shards), kind);
}

// Lets go of the lock between reading the item and putting it back. If the item is taken out
// meanwhile, readers miss it; if it is left in, a write to it is undone.
void move_carelessly(Store& store, std::string_view name, bool takes_it_out) {
  const store::Key key = store.key(name);
  std::string value;
  std::optional<std::uint64_t> cas;
  store.access(key, store.now(), [&](Entry& entry) {
    if (!entry.found() || entry.item().value_size() >= store::kPageBytes) return;
    value = entry.item().value();
    cas = entry.item().cas();
    if (takes_it_out) entry.erase();
  });
  if (!cas) return;
  std::this_thread::sleep_for(kPause);
  store.write(key, store.now(), [&](Entry& entry) {
    if (takes_it_out && entry.found()) return;
    if (entry.store(store::Value{value}, 0, store::Expiry::never())) entry.set_cas(*cas);
  });
}

void disturb(const std::stop_token& stop, Store& store, std::string_view bug) {
  for (std::size_t turn = 0; !stop.stop_requested(); ++turn) {
    rebuild_a_table(store, turn);
    if (!bug.empty()) move_carelessly(store, "0:0", bug == "missing-while-moved");
    std::this_thread::sleep_for(kPause);
  }
}

void run(Options options) {
  const store::SystemClock clock;
  Service service{std::move(options), clock};
  block_signals();
  std::signal(SIGPIPE, SIG_IGN);
  std::optional<DiskFiles> disk;
  if (service.options.flash) {
    store::FlashConfig config = service.options.flash_config();
    if (const char* bits = std::getenv("FINGERPRINT_BITS"))
      config.fingerprint_bits = std::stoi(bits);
    service.store.use_disk(disk.emplace(service.options.flash->files, UINT64_MAX), config);
  }
  // A container in which another process takes a few megabytes every other tick.
  if (std::getenv("SQUEEZED") != nullptr) {
    service.memory.stay_within([&] {
      const std::int64_t room = clock.read().tick % 2 == 0 ? 9 << 20 : 32 << 20;
      return CgroupMemory{
          .limit = 32 << 20,
          .free_bytes = room - static_cast<std::int64_t>(service.store.bytes_in_use())};
    });
  }
  const char* const bug = std::getenv("PLANTED_BUG");
  const std::jthread disturber{disturb, std::ref(service.store), bug != nullptr ? bug : ""};
  const store::BackgroundThreads maintenance{service.store.jobs()};
  serve(service, listen_on_tcp(service.options.listen, service.options.backlog));
}

}  // namespace
}  // namespace cuckood::server

int main(int argc, char** argv) {
  using namespace cuckood::server;
  start_log();
  if (auto options = parse_options({argv, argv + argc})) run(std::move(*options));
}
