#include "server/session/listings.hpp"

#include <fmt/core.h>

namespace cuckood::server {
namespace {

class ItemListing final : public Listing {
 public:
  ItemListing(Service& service, const protocol::Command& command)
      : scan_{service.store.scan()},
        command_{command},
        items_left_{command.amount},
        shows_cas_{service.options.uses_cas} {}

  bool step(Output& output, store::Now now) override {
    constexpr std::size_t kItemsPerStep = Output::kSpareBytes / protocol::kMaxListingLineBytes;
    if (scan_.done() || items_left_ == 0) {
      output.extend_to(protocol::write_listing_end(output.end(), command_));
      return false;
    }
    scan_.step(std::min(kItemsPerStep, items_left_), now, [&](store::ItemView item) {
      output.extend_to(
          protocol::write_dumped_item(output.end(), command_.mode, describe(item, now)));
      --items_left_;
    });
    return true;
  }

 private:
  [[nodiscard]] protocol::DumpedItem describe(store::ItemView item, store::Now now) const {
    const auto left = item.expiry().seconds_left(now);
    return {.key = item.key(),
            .value_size = item.value_size(),
            .total_size = item.total_size(),
            .expires_at = left ? std::optional{now.unix_seconds + *left} : std::nullopt,
            .accessed_at = now.unix_seconds - now.seconds_since(item.accessed_at()),
            .cas = shows_cas_ ? item.cas() : 0,
            .flags = item.flags(),
            .was_fetched = item.marks().fetched};
  }

  store::Scan scan_;
  const protocol::Command command_;
  std::size_t items_left_;
  const bool shows_cas_;
};

class ConnectionListing final : public Listing {
 public:
  ConnectionListing(Service& service, const protocol::Command& command)
      : clients_{service.clients}, command_{command} {}

  bool step(Output& output, store::Now now) override {
    const auto client = clients_.next_after(last_socket_);
    if (!client) {
      output.extend_to(protocol::write_listing_end(output.end(), command_));
      return false;
    }
    last_socket_ = client->socket;
    const auto write = [&](std::string_view name, std::string_view value) {
      const std::string label = fmt::format("{}:{}", client->socket, name);
      output.extend_to(protocol::write_stat(output.end(), command_, label, value));
    };
    // memcached's names for the same states, in the order of Activity.
    constexpr std::array kStates{"conn_waiting", "conn_nread", "conn_mwrite", "conn_listening"};
    write("addr", client->address);
    if (!client->listen_address.empty()) write("listen_addr", client->listen_address);
    write("state", kStates[static_cast<std::size_t>(client->activity)]);
    write("secs_since_last_cmd", std::to_string(now.seconds_since(client->last_active)));
    return true;
  }

 private:
  const Clients& clients_;
  const protocol::Command command_;
  int last_socket_ = -1;
};

}  // namespace

std::unique_ptr<Listing> list_items(Service& service, const protocol::Command& command) {
  return std::make_unique<ItemListing>(service, command);
}

std::unique_ptr<Listing> list_connections(Service& service, const protocol::Command& command) {
  return std::make_unique<ConnectionListing>(service, command);
}

}  // namespace cuckood::server
