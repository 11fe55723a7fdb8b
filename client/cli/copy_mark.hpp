#pragma once

#include <cstdint>
#include <string_view>

namespace cuckood::cli {

// `copy` chooses the CAS of each item that it writes, and any write by a client replaces that CAS.
// So the target itself tells a later run which items are still copies, and of which source.
//
// A mark is below 2^53, since some clients hold a CAS in a double. Its top bit is one that no
// server's counter reaches. Then come hashes of the key, the source and the contents. Later
// releases must recognise it too.
class CopyMarks {
 public:
  // Throws client::Failure if that is no address.
  explicit CopyMarks(std::string_view source_address);

  // `contents` is a hash of the value and flags, so that a client's `cas` notices an update.
  [[nodiscard]] std::uint64_t for_item(std::string_view key, std::uint64_t contents) const;
  [[nodiscard]] static bool is_mark(std::string_view key, std::uint64_t cas);
  [[nodiscard]] bool is_of_this_source(std::uint64_t mark) const;

 private:
  const std::uint64_t source_tag_;
};

}  // namespace cuckood::cli
