#include "client/cli/copy_mark.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>

#include "client/library/address.hpp"

namespace cuckood::cli {
namespace {

constexpr int kKeyBits = 12;
constexpr int kSourceBits = 20;
constexpr int kContentsBits = 20;
static_assert(1 + kKeyBits + kSourceBits + kContentsBits == 53);

std::uint64_t low_bits(std::uint64_t number, int bits) { return number % (1ULL << bits); }

// FNV-1a, since std::hash may differ from one build to the next.
std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash ^ (hash >> 32);
}

std::uint64_t key_tag(std::string_view key) {
  return 1ULL << kKeyBits | low_bits(stable_hash(key), kKeyBits);
}

// Several hosts may each copy their own "localhost" to one target.
std::string name_of_source(const client::Address& address) {
  const bool is_here = !address.path.empty() || address.host == "localhost" ||
                       address.host == "127.0.0.1" || address.host == "::1";
  std::array<char, 256> this_host{};
  ::gethostname(this_host.data(), this_host.size() - 1);
  return fmt::format("{} {} {}", is_here ? this_host.data() : address.host, address.port,
                     address.path);
}

}  // namespace

CopyMarks::CopyMarks(std::string_view source_address)
    : source_tag_{low_bits(stable_hash(name_of_source(client::Address::parse(source_address))),
                           kSourceBits)} {}

std::uint64_t CopyMarks::for_item(std::string_view key, std::uint64_t contents) const {
  return (key_tag(key) << kSourceBits | source_tag_) << kContentsBits |
         low_bits(contents, kContentsBits);
}

bool CopyMarks::is_mark(std::string_view key, std::uint64_t cas) {
  return cas >> (kSourceBits + kContentsBits) == key_tag(key);
}

bool CopyMarks::is_of_this_source(std::uint64_t mark) const {
  return low_bits(mark >> kContentsBits, kSourceBits) == source_tag_;
}

}  // namespace cuckood::cli
