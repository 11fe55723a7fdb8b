#include "client/library/request.hpp"

#include <limits>

#include <openssl/evp.h>

#include "client/library/failure.hpp"
#include "client/library/text.hpp"

namespace cuckood::client {

namespace {

bool is_one_word(std::string_view key) {
  return key.find_first_of(std::string_view{" \r\n\0", 4}) == std::string_view::npos;
}

}  // namespace

MetaKey::MetaKey(std::string_view key) : word{key} {
  constexpr std::size_t kMostBytesInBase64 = kMaxKeyBytes / 4 * 3;
  if (is_one_word(key) || key.size() > kMostBytesInBase64) {
    check_key(key);
    return;
  }
  word.resize((key.size() + 2) / 3 * 4);
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(word.data()),
                  reinterpret_cast<const unsigned char*>(key.data()), static_cast<int>(key.size()));
  flag = " b";
}

void check_key(std::string_view key) {
  if (key.empty() || key.size() > kMaxKeyBytes) {
    throw Failure{Status::kInvalidArgument,
                  "a key needs 1 to 250 bytes, and this has " + std::to_string(key.size())};
  }
  if (!is_one_word(key)) {
    throw Failure{Status::kInvalidArgument,
                  "the key " + quote(key) + " holds a space, a line break or a NUL"};
  }
}

std::int32_t to_exptime(std::chrono::seconds ttl) {
  using std::chrono::seconds;
  if (ttl < seconds{0}) return -1;
  if (ttl <= std::chrono::days{30}) return static_cast<std::int32_t>(ttl.count());
  const auto now = duration_cast<seconds>(std::chrono::system_clock::now().time_since_epoch());
  if (ttl > seconds{std::numeric_limits<std::int32_t>::max()} - now) {
    throw Failure{Status::kInvalidArgument,
                  "the protocol cannot express a time after January 2038; a TTL of 0 never ends"};
  }
  return static_cast<std::int32_t>((now + ttl).count());
}

}  // namespace cuckood::client
