// cuckood, with a thread that never lets a table rest. It takes cuckood's options.
//
// PLANTED_BUG makes that thread also move items in one of two wrong ways, for the checker to catch.
// FINGERPRINT_BITS makes keys collide in the index of the disk.
#include <cstdlib>
#include <thread>

#include "server/app/run.hpp"
#include "server/os/log.hpp"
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

// A container in which another process takes a few megabytes every other tick.
CgroupMemory read_squeezed_container(const Service& service) {
  const std::int64_t room = service.clock.read().tick % 2 == 0 ? 9 << 20 : 32 << 20;
  return {.limit = 32 << 20,
          .free_bytes = room - static_cast<std::int64_t>(service.store.bytes_in_use())};
}

std::jthread start_trouble(Service& service) {
  if (std::getenv("SQUEEZED") != nullptr)
    service.memory.stay_within(std::bind_front(read_squeezed_container, std::cref(service)));
  const char* const bug = std::getenv("PLANTED_BUG");
  return std::jthread{disturb, std::ref(service.store), bug != nullptr ? bug : ""};
}

}  // namespace
}  // namespace cuckood::server

int main(int argc, char** argv) {
  using namespace cuckood::server;
  start_log();
  // With one seed, the same keys always collide.
  RunHooks hooks{.seed = 0, .before_serving = start_trouble};
  if (const char* bits = std::getenv("FINGERPRINT_BITS")) hooks.fingerprint_bits = std::stoi(bits);
  auto options = parse_options({argv, argv + argc});
  return options ? run_server(std::move(*options), hooks) : EXIT_SUCCESS;
}
