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
  [[nodiscard]] bool holds_pages() const override { return true; }

  store::ValueReader value;

 private:
  std::string foot_;
};

}  // namespace cuckood::server
