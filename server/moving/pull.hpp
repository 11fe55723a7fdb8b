#pragma once

#include "protocol/model/command.hpp"
#include "server/moving/exchange.hpp"
#include "server/moving/progress.hpp"

namespace cuckood::server::moving {

// After the cut-over: fetches some items from memcached into the store, and then deletes some keys
// there. A write runs only when the deletion of its key is over. So an item that arrives has not
// been written since the cut-over, and memcached holds nothing that has.
class Pull final : public Exchange, public Errand {
 public:
  Pull(store::Store& store, Progress& progress) : Exchange{store}, progress_{progress} {}

  // These come first, and then seal().
  // Returns false, and asks for nothing, if the item is here.
  bool fetch(std::string_view key, store::Now now);
  void erase(std::string_view key);
  void flush(const protocol::Command& command);
  // Whole lines, such as those that a Pull has left owed.
  void repeat(std::string_view requests);
  // Returns false if there is nothing to send.
  [[nodiscard]] bool seal();

  [[nodiscard]] bool was_given_up() const { return was_given_up_; }

  bool take_line(std::string_view line) override;
  void take_value(std::string_view bytes) override;
  std::shared_ptr<Exchange> sequel() override;
  void give_up(HeldBytes& owed) override;

 private:
  void begin_item(std::string_view line);
  void store_item(store::Value&& value);

  Progress& progress_;
  std::string fetches_;
  std::string changes_;
  std::string owed_;  // The same, for a memcached that gets them late.
  std::string keys_;  // Each after a byte for its size.
  std::size_t keys_answered_bytes_ = 0;
  std::string claims_to_return_;
  bool was_given_up_ = false;

  // The item that is arriving.
  std::string_view key_;
  protocol::Result item_;
  std::size_t bytes_left_ = 0;
  std::optional<store::PageBuffer> value_;  // Unless it is to be dropped.
};

}  // namespace cuckood::server::moving
