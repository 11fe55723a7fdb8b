#pragma once

#include <optional>

#include "server/session/listings.hpp"
#include "store/page_buffer.hpp"

namespace cuckood::server {

// The rest of a reply whose value is large and compressed. It is expanded a block at a time, as
// fast as the client takes it, and stays whole even if the item goes.
class ExpandedReply final : public Listing {
 public:
  // Under the item's lock. Writes the reply's head.
  ExpandedReply(store::Store& store, Output& output, const protocol::Command& command,
                const protocol::Result& result, store::ItemView item);
  // To be called as soon as the lock is released.
  void begin();

  [[nodiscard]] bool step(Output& output, store::Now now) override;
  [[nodiscard]] bool holds_pages() const override { return true; }

 private:
  store::Store& store_;
  store::DetachedValue value_;
  store::PageBuffer tail_;  // The value's, moved to where the memory limit pays for it.
  std::optional<store::BlockExpander> blocks_;
  std::string foot_;
};

}  // namespace cuckood::server
