#include "client/bench/dialect.hpp"

#include <endian.h>

#include "client/library/login.hpp"
#include "client/library/request.hpp"

namespace cuckood::bench {
namespace {

using client::Bytes;
using client::Reply;
using client::write;

constexpr std::uint8_t kRequestMagic = 0x80;
constexpr std::uint8_t kResponseMagic = 0x81;
constexpr std::uint8_t kGetOpcode = 0x00;
constexpr std::uint8_t kVersionOpcode = 0x0b;
constexpr std::uint8_t kSaslAuthOpcode = 0x21;

struct BinaryHeader {
  std::uint8_t magic;
  std::uint8_t opcode;
  std::uint16_t key_bytes;
  std::uint8_t extras_bytes;
  std::uint8_t data_type;
  std::uint16_t status;
  std::uint32_t body_bytes;
  std::uint32_t opaque;
  std::uint64_t cas;
};
static_assert(sizeof(BinaryHeader) == 24);

struct StoreExtras {
  std::uint32_t flags;
  std::uint32_t exptime;
};

struct Spelling {
  std::string_view command;
  std::string_view meta_mode;
  std::uint8_t opcode;
};

// In the order of Verb.
constexpr std::array<Spelling, 5> kSpellings = {{{"get ", "", kGetOpcode},
                                                 {"set ", "", 0x01},
                                                 {"add ", " ME", 0x02},
                                                 {"replace ", " MR", 0x03},
                                                 {"delete ", "", 0x04}}};

const Spelling& spelling_of(Verb verb) { return kSpellings[static_cast<std::size_t>(verb)]; }
bool carries_value(Verb verb) { return verb != Verb::kGet && verb != Verb::kDelete; }

template <typename Record>
std::string_view raw(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

void write_text(Bytes& output, const Operation& operation, std::string_view key, Place place,
                bool with_cas) {
  if (operation.verb == Verb::kGet) {
    if (place.first) with_cas ? write(output, "gets") : write(output, "get");
    place.last ? write(output, " ", key, "\r\n") : write(output, " ", key);
  } else if (operation.verb == Verb::kDelete) {
    write(output, "delete ", key, "\r\n");
  } else {
    write(output, spelling_of(operation.verb).command, key, " 0 ", operation.exptime, " ",
          operation.value_bytes, "\r\n");
  }
}

void write_meta(Bytes& output, const Operation& operation, std::string_view key) {
  if (operation.verb == Verb::kGet) {
    write(output, "mg ", key, " f v\r\n");
  } else if (operation.verb == Verb::kDelete) {
    write(output, "md ", key, "\r\n");
  } else {
    write(output, "ms ", key, " ", operation.value_bytes, " T", operation.exptime,
          spelling_of(operation.verb).meta_mode, "\r\n");
  }
}

void write_binary(Bytes& output, const Operation& operation, std::string_view key) {
  const StoreExtras store_extras{0, htobe32(operation.exptime)};
  const bool stores = carries_value(operation.verb);
  const std::string_view extras = stores ? raw(store_extras) : std::string_view{};
  const std::size_t body_bytes = extras.size() + key.size() + (stores ? operation.value_bytes : 0);
  const BinaryHeader header{.magic = kRequestMagic,
                            .opcode = spelling_of(operation.verb).opcode,
                            .key_bytes = htobe16(static_cast<std::uint16_t>(key.size())),
                            .extras_bytes = static_cast<std::uint8_t>(extras.size()),
                            .body_bytes = htobe32(static_cast<std::uint32_t>(body_bytes))};
  write(output, raw(header), extras, key);
}

Reply::Kind kind_of(const BinaryHeader& header) {
  const bool read = header.opcode == kGetOpcode;
  switch (be16toh(header.status)) {
    case 0x00:
      return read ? Reply::Kind::kValue : Reply::Kind::kDone;
    case 0x01:
      return read ? Reply::Kind::kEnd : Reply::Kind::kNotFound;
    case 0x02:
      return Reply::Kind::kChanged;
    case 0x05:
      return Reply::Kind::kNotStored;
    default:
      return Reply::Kind::kError;
  }
}

Reply parse_binary_reply(std::string_view input) {
  if (!input.empty() && static_cast<std::uint8_t>(input.front()) != kResponseMagic) {
    throw client::unexpected_reply(input);
  }
  BinaryHeader header;
  if (input.size() < sizeof header) return {};
  std::memcpy(&header, input.data(), sizeof header);
  const std::size_t body_bytes = be32toh(header.body_bytes);
  const std::size_t before_data = header.extras_bytes + be16toh(header.key_bytes);
  if (body_bytes < before_data || body_bytes - before_data > client::kMaxValueBytes) {
    throw client::unexpected_reply(input);
  }
  if (input.size() < sizeof header + body_bytes) return {};
  const std::string_view data = input.substr(sizeof header + before_data, body_bytes - before_data);
  // An error's text is its data.
  return {.kind = kind_of(header),
          .wire_bytes = sizeof header + body_bytes,
          .line = data,
          .data = data};
}

}  // namespace

void write_operation(Bytes& output, Protocol protocol, const Operation& operation, Place place,
                     Contents& contents, std::uint64_t version) {
  const std::string_view key = contents.key(operation);
  if (protocol == Protocol::kBinary) {
    write_binary(output, operation, key);
  } else if (protocol == Protocol::kMeta) {
    write_meta(output, operation, key);
  } else {
    write_text(output, operation, key, place, protocol == Protocol::kGets);
  }
  if (!carries_value(operation.verb)) return;
  contents.append_value(output, operation, version);
  if (protocol != Protocol::kBinary) write(output, "\r\n");
}

void write_login(Bytes& output, Protocol protocol, const client::Security& security) {
  if (protocol != Protocol::kBinary) return client::write_text_login(output, security);
  constexpr std::string_view kMechanism = "PLAIN";
  const std::string token = '\0' + security.user + '\0' + security.password;
  const BinaryHeader header{
      .magic = kRequestMagic,
      .opcode = kSaslAuthOpcode,
      .key_bytes = htobe16(static_cast<std::uint16_t>(kMechanism.size())),
      .body_bytes = htobe32(static_cast<std::uint32_t>(kMechanism.size() + token.size()))};
  write(output, raw(header), kMechanism, token);
}

void write_greeting(Bytes& output, Protocol protocol) {
  const BinaryHeader header{.magic = kRequestMagic, .opcode = kVersionOpcode};
  write(output, protocol == Protocol::kBinary ? raw(header) : "version\r\n");
}

bool answers_greeting(const Reply& reply, Protocol protocol) {
  return protocol == Protocol::kBinary ? reply.kind == Reply::Kind::kDone
                                       : reply.line.starts_with("VERSION");
}

client::ReplyParser parser_for(Protocol protocol) {
  return protocol == Protocol::kBinary ? parse_binary_reply : client::parse_text_reply;
}

}  // namespace cuckood::bench
