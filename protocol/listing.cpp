#include "protocol/listing.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <cctype>

#include "protocol/binary/reply.hpp"
#include "protocol/model/cursor.hpp"

namespace cuckood::protocol {
namespace {

bool is_plain_text(std::string_view key) {
  return std::ranges::all_of(key, [](unsigned char byte) { return std::isgraph(byte) != 0; });
}

// Such a key would break out of its line. Only the binary and meta protocols can store one.
bool breaks_lines(std::string_view key) {
  return key.find_first_of(std::string_view{" \r\n\0", 4}) != std::string_view::npos;
}

void write_percent_encoded(Cursor& out, std::string_view key, std::string_view plain_punctuation) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  for (const char each : key) {
    const auto byte = static_cast<unsigned char>(each);
    if (std::isalnum(byte) != 0 || plain_punctuation.find(each) != std::string_view::npos) {
      out << each;
    } else {
      out << '%' << kHex[byte / 16] << kHex[byte % 16];
    }
  }
}

void write_base64(Cursor& out, std::string_view key) {
  const int size = EVP_EncodeBlock(reinterpret_cast<unsigned char*>(out.position()),
                                   reinterpret_cast<const unsigned char*>(key.data()),
                                   static_cast<int>(key.size()));
  out = Cursor{out.position() + size};
}

}  // namespace

std::string escaped_key(std::string_view key) {
  std::string text(3 * key.size(), '\0');
  Cursor out{text.data()};
  write_percent_encoded(out, key, R"(!"#$&'()*+,-./:;<=>?@[\]^_`{|}~)");
  text.resize(out.position() - text.data());
  return text;
}

void write_uri_encoded(Cursor& out, std::string_view key) {
  write_percent_encoded(out, key, "-._~");
}

char* write_detail(char* out, const Command& command, std::string_view lines) {
  if (command.dialect == Dialect::kBinary)
    return write_binary_pair(out, command, "detailed", lines);
  return (Cursor{out} << lines).position();
}

char* write_stat(char* out, const Command& command, std::string_view name, std::string_view value) {
  name = name.substr(0, kMaxStatNameBytes);
  value = value.substr(0, kMaxStatValueBytes);
  if (command.dialect == Dialect::kBinary) return write_binary_pair(out, command, name, value);
  return (Cursor{out} << "STAT " << name << ' ' << value << "\r\n").position();
}

char* write_dumped_item(char* start, Mode format, const DumpedItem& item) {
  Cursor out{start};
  if (format == Mode::kMetadump) {
    write_uri_encoded(out << "key=", item.key);
    out << " exp=" << item.expires_at.value_or(-1) << " la=" << item.accessed_at
        << " cas=" << item.cas << (item.was_fetched ? " fetch=yes" : " fetch=no")
        << " cls=" << kOnlyClass << " size=" << item.total_size << " flags=" << item.flags << " \n";
  } else if (format == Mode::kCachedump) {
    if (breaks_lines(item.key)) return start;
    out << "ITEM " << item.key << " [" << item.value_size << " b; " << item.expires_at.value_or(0)
        << " s]\r\n";
  } else if (is_plain_text(item.key)) {
    out << "mg " << item.key << "\r\n";
  } else {
    write_base64(out << "mg ", item.key);
    out << " b\r\n";
  }
  return out.position();
}

char* write_listing_start(char* out, const Command& command) {
  if (command.verb != Verb::kDump || command.mode == Mode::kCachedump) return out;
  return (Cursor{out} << "OK\r\n").position();
}

char* write_listing_end(char* out, const Command& command) {
  if (command.dialect == Dialect::kBinary) return write_binary_pair(out, command, "", "");
  return (Cursor{out} << (command.mode == Mode::kKeyDump ? "EN\r\n" : "END\r\n")).position();
}

}  // namespace cuckood::protocol
