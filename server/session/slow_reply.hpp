#pragma once

#include <algorithm>

#include "server/session/pending.hpp"

namespace cuckood::server {

// The rest of a reply whose value is slow to read. It is made as fast as the client takes it.
class SlowReply final : public Pending {
 public:
  // Under the item's lock. Writes the reply's head.
  SlowReply(store::Store& store, Output& output, const protocol::Command& command,
            const protocol::Result& result, store::ItemView item)
      : value{store, item} {
    output.extend_to(protocol::write_head(output.end(), command, result));
    foot_.assign(output.end(), protocol::write_foot(output.end(), command, result));
  }

  bool step(Turn& turn) override {
    turn.output.extend_to(value.read_next(turn.output.end()));
    if (value.done()) turn.output.extend_to(std::ranges::copy(foot_, turn.output.end()).out);
    return !value.done();
  }
  [[nodiscard]] bool can_be_packed(bool has_memory_to_spare) const override {
    return has_memory_to_spare;
  }
  void pack(Luggage& luggage) override {
    for (std::array<char, store::kPageBytes> block; !value.done();)
      luggage.send({block.data(), value.read_next(block.data())});
    luggage.send(foot_);
  }
  [[nodiscard]] bool holds_pages() const override { return true; }

  store::ValueReader value;

 private:
  std::string foot_;
};

}  // namespace cuckood::server
