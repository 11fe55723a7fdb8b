#include "store/codec/codec.hpp"

// Their default training tries many settings, and takes ten times as long for the same ratio.
#define ZDICT_STATIC_LINKING_ONLY
#define ZSTD_STATIC_LINKING_ONLY
#include <zdict.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <cstring>

namespace cuckood::store {
namespace {

constexpr int kLevel = 1;
// With a dictionary, level 3's search saves 7% more in the same time. Its usual tables are three
// times this size, and gain little over it.
constexpr ZSTD_compressionParameters kDictionarySearch{.windowLog = 17,
                                                       .chainLog = 14,
                                                       .hashLog = 14,
                                                       .searchLog = 1,
                                                       .minMatch = 5,
                                                       .strategy = ZSTD_dfast};

// Only the contents of a frame's one block are stored, since these nine bytes before them would be
// a tenth of a short record. See RFC 8878, section 3.1.1.
struct FrameHead {
  explicit FrameHead(std::size_t contents_size) {
    constexpr std::size_t kLastAndCompressed = 0b101;
    const std::size_t bits = contents_size << 3 | kLastAndCompressed;
    for (std::size_t at = 0; at < block.size(); ++at) block[at] = static_cast<char>(bits >> 8 * at);
  }

  // The magic number, no optional fields, and a window of 128 KiB.
  std::array<char, 6> frame{'\x28', '\xB5', '\x2F', '\xFD', '\x00', '\x38'};
  std::array<char, 3> block;
};

constexpr std::size_t kMaxFrameBytes = sizeof(FrameHead) + kPageBytes;

template <class Object>
Object* allocated(Object* object) {
  if (object == nullptr) throw std::bad_alloc{};
  return object;
}

}  // namespace

void ZstdDeleter::operator()(ZSTD_CCtx* context) const { ZSTD_freeCCtx(context); }
void ZstdDeleter::operator()(ZSTD_CDict* tables) const { ZSTD_freeCDict(tables); }
void ZstdDeleter::operator()(ZSTD_DDict* tables) const { ZSTD_freeDDict(tables); }

Dictionary::Dictionary(std::string bytes)
    : bytes_{std::move(bytes)},
      tables_{ZSTD_createDDict_byReference(bytes_.data(), bytes_.size())} {
  if (!tables_) throw Undecodable{};
}

std::size_t Dictionary::memory_bytes() const {
  return bytes_.capacity() + ZSTD_sizeof_DDict(tables_.get());
}

Compressor::Compressor(const Dictionary* dictionary, Literals literals)
    : context_{allocated(ZSTD_createCCtx())} {
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, kLevel);
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_contentSizeFlag, 0);
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_dictIDFlag, 0);
  if (literals == Literals::kAsTheyAre)
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_literalCompressionMode, ZSTD_ps_disable);
  if (dictionary == nullptr) return;
  const std::string_view bytes = dictionary->bytes();
  tables_.reset(
      allocated(ZSTD_createCDict_advanced(bytes.data(), bytes.size(), ZSTD_dlm_byRef, ZSTD_dct_auto,
                                          kDictionarySearch, ZSTD_defaultCMem)));
  ZSTD_CCtx_refCDict(context_.get(), tables_.get());
}

std::string_view Compressor::compress(std::string_view plain) {
  frame_.resize(ZSTD_COMPRESSBOUND(kPageBytes));
  const std::size_t size =
      ZSTD_compress2(context_.get(), frame_.data(), frame_.size(), plain.data(), plain.size());
  if (ZSTD_isError(size) != 0) return {};
  const std::string_view contents{frame_.data() + sizeof(FrameHead), size - sizeof(FrameHead)};
  const FrameHead head{contents.size()};
  const bool is_one_compressed_block = std::ranges::equal(
      head.block, std::string_view{frame_}.substr(head.frame.size(), head.block.size()));
  const bool saves_enough = contents.size() + sizeof(Encoding) <= plain.size() - plain.size() / 8;
  return is_one_compressed_block && saves_enough ? contents : std::string_view{};
}

std::size_t Compressor::memory_bytes() const {
  return ZSTD_sizeof_CCtx(context_.get()) + ZSTD_sizeof_CDict(tables_.get()) + frame_.capacity();
}

void expand(SplitBytes compressed, const Dictionary* dictionary, std::span<char> plain) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context{
      allocated(ZSTD_createDCtx()), ZSTD_freeDCtx};
  if (compressed.size() > kPageBytes) throw Undecodable{};
  std::array<char, kMaxFrameBytes> frame;
  const FrameHead head{compressed.size()};
  std::memcpy(frame.data(), &head, sizeof head);
  const char* end = compressed.copy_to(frame.data() + sizeof head);
  const std::size_t size = ZSTD_decompress_usingDDict(
      context.get(), plain.data(), plain.size(), frame.data(), end - frame.data(),
      dictionary != nullptr ? dictionary->tables() : nullptr);
  if (size != plain.size()) throw Undecodable{};
}

std::size_t bytes_to_expand() { return ZSTD_estimateDCtxSize() + kMaxFrameBytes; }

std::unique_ptr<Dictionary> train_dictionary(std::string_view values,
                                             const std::vector<std::size_t>& sizes) {
  // Segments of 600 bytes, scored by their runs of 8, which are counted in 2^16 slots.
  ZDICT_fastCover_params_t settings{.k = 600, .d = 8, .f = 16};
  settings.zParams.compressionLevel = 3;
  std::string bytes(std::min(values.size() / 16, Dictionary::kMaxBytes), '\0');
  const std::size_t size =
      ZDICT_trainFromBuffer_fastCover(bytes.data(), bytes.size(), values.data(), sizes.data(),
                                      static_cast<unsigned>(sizes.size()), settings);
  if (ZDICT_isError(size) != 0) return nullptr;
  return std::make_unique<Dictionary>(bytes.substr(0, size));
}

// 64 random bytes hold about 57 different ones, and text under 40. Two places are looked at, since
// a record may hold a hash or a key.
bool looks_random(std::string_view value) {
  const std::size_t length = std::min<std::size_t>(value.size(), 64);
  const auto is_varied_at = [&](std::size_t thirds) {
    std::bitset<256> seen;
    for (const unsigned char byte : value.substr((value.size() - length) * thirds / 3, length))
      seen[byte] = true;
    return seen.count() * 4 > length * 3;
  };
  return is_varied_at(1) && is_varied_at(2);
}

}  // namespace cuckood::store
