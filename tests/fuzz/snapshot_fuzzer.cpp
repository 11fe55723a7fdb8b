// Any file loads as far as it is sound, into a store that can be saved and loaded again.
//
// The first byte holds the settings. No mutation would pass a checksum, so unless kRaw is set the
// rest is put into sound blocks first.
#include "store/snapshot/snapshot.hpp"
#include "tests/fuzz/small_store.hpp"

namespace cuckood::fuzz {
namespace {

namespace snapshot = store::snapshot;

enum Setting : std::uint8_t {
  kRaw = 1,
  kNoEviction = 2,
  kPadded = 4,  // With zeros, so that a short input can hold a value of several pages.
  kVersion2 = 8,
  kCompresses = 16,
};
constexpr std::size_t kPaddingBytes = 3 * store::kPageBytes;

std::string in_blocks(std::string_view contents, std::size_t settings) {
  const std::uint32_t version = (settings & kVersion2) != 0 ? snapshot::kExtendedVersion : 1;
  std::string file;
  snapshot::BlockWriter writer{[&](std::string_view more) { file += more; }, version};
  writer.write(contents);
  writer.write(std::string((settings & kPadded) != 0 ? kPaddingBytes : 0, '\0'));
  writer.finish();
  return file;
}

snapshot::Source source_of(std::string_view file) {
  return [file](std::span<char> into) mutable {
    const std::size_t size = file.copy(into.data(), into.size());
    file.remove_prefix(size);
    return size;
  };
}

}  // namespace

void test_one(std::string_view input) {
  const std::size_t settings = take_number(input, 1);
  const std::string file = (settings & kRaw) != 0 ? std::string{input} : in_blocks(input, settings);
  store::Config config = small_store((settings & kNoEviction) == 0);
  config.compresses = (settings & kCompresses) != 0;
  store::Cache first{config};
  const snapshot::Loaded loaded = first.store.load(source_of(file));
  require(first.stats()["curr_items"] + loaded.expired <= loaded.read, "no item is made up");

  std::string saved;
  const std::size_t items = first.store.save([&](auto more) { saved += more; });
  config.evicts = true;
  store::Cache second{config};
  const snapshot::Loaded reloaded = second.store.load(source_of(saved));
  require(!reloaded.fault && reloaded.read == items, "what is saved can be loaded");
  require_no_lost_pages(first.store);
}

}  // namespace cuckood::fuzz
