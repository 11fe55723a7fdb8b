#pragma once

#include <boost/endian/arithmetic.hpp>
#include <cstdint>

namespace cuckood::protocol {

// Starts every binary request and response. The body is extras, then key, then value.
struct BinaryHeader {
  std::uint8_t magic;
  std::uint8_t opcode;
  boost::endian::big_uint16_t key_size;
  std::uint8_t extras_size;
  std::uint8_t data_type;
  boost::endian::big_uint16_t status;
  boost::endian::big_uint32_t body_size;
  boost::endian::big_uint32_t opaque;
  boost::endian::big_uint64_t cas;
};
static_assert(sizeof(BinaryHeader) == 24);

enum Opcode : std::uint8_t {
  kOpGet = 0x00,
  kOpSet = 0x01,
  kOpAdd = 0x02,
  kOpReplace = 0x03,
  kOpDelete = 0x04,
  kOpIncrement = 0x05,
  kOpDecrement = 0x06,
  kOpQuit = 0x07,
  kOpFlush = 0x08,
  kOpGetQuiet = 0x09,
  kOpNoop = 0x0a,
  kOpVersion = 0x0b,
  kOpGetKey = 0x0c,
  kOpGetKeyQuiet = 0x0d,
  kOpAppend = 0x0e,
  kOpPrepend = 0x0f,
  kOpStat = 0x10,
  kOpSetQuiet = 0x11,
  kOpAddQuiet = 0x12,
  kOpReplaceQuiet = 0x13,
  kOpDeleteQuiet = 0x14,
  kOpIncrementQuiet = 0x15,
  kOpDecrementQuiet = 0x16,
  kOpQuitQuiet = 0x17,
  kOpFlushQuiet = 0x18,
  kOpAppendQuiet = 0x19,
  kOpPrependQuiet = 0x1a,
  kOpTouch = 0x1c,
  kOpGetAndTouch = 0x1d,
  kOpGetAndTouchQuiet = 0x1e,
  kOpSaslListMechanisms = 0x20,
  kOpSaslAuth = 0x21,
  kOpSaslStep = 0x22,
  kOpGetAndTouchKey = 0x23,
  kOpGetAndTouchKeyQuiet = 0x24,
};

}  // namespace cuckood::protocol
