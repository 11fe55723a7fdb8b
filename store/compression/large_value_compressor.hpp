#pragma once

#include <optional>

#include "store/compression/backlog.hpp"
#include "store/values/page_buffer.hpp"

namespace cuckood::store {

// Compresses the values of a page or more, one at a time and a block at a step, with no lock held.
// Its work in progress counts as a transfer. For one thread.
class LargeValueCompressor {
 public:
  LargeValueCompressor(Engine& engine, Backlogs& backlogs)
      : engine_{engine}, backlogs_{backlogs}, blocks_{engine} {}

  // Returns false if there was nothing to do.
  bool step(Now now, bool is_in_a_hurry);
  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  // Moves on to a shard with a value that was stored before then, if there is one.
  [[nodiscard]] bool find_work(Tick before);
  void start(Tick before);
  // Returns false if it is not worth going on.
  [[nodiscard]] bool compress_block(std::string_view block);
  void finish(Now now);
  void stop();

  Engine& engine_;
  Backlogs& backlogs_;
  std::size_t shard_ = 0;
  Compressor compressor_;

  // The value in hand.
  std::string key_;
  DetachedValue value_;
  std::optional<Chain::Reader> pages_;
  std::size_t bytes_done_ = 0;
  PageBuffer blocks_;
};

}  // namespace cuckood::store
