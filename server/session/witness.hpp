#pragma once

#include "server/service/service.hpp"

namespace cuckood::server {

// Tells those who look on what one client does to keys: the watchers, `stats detail`, and the
// sample of reads. It may be called under a shard's lock. With nobody looking, a call is a few
// loads.
class Witness {
 public:
  enum class Read : std::uint8_t { kMissed, kFound, kExpired };
  struct Write {
    std::string_view command;  // memcached's name for it, if it has one.
    protocol::Status status;
    store::Expiry expiry;
    std::size_t size;
  };

  Witness(Service& service, ThreadCounts& counts, int socket, store::Now now)
      : service_{service}, dice_{counts.read_dice}, socket_{socket}, now_{now} {}

  void note_read(std::string_view key, Read outcome, std::size_t size = 0) {
    service_.read_keys.count(dice_, key, outcome == Read::kFound);
    if (is_anyone_looking()) [[unlikely]]
      report_read(key, outcome, size);
  }

  // The rest are only for when this is so.
  [[nodiscard]] bool is_anyone_looking() const {
    return service_.detail.is_on ||
           service_.watchers.want(protocol::kFetchers | protocol::kMutations |
                                  protocol::kDeletions);
  }
  void report_store(const protocol::Command& command, protocol::Status status, store::Expiry expiry,
                    std::size_t size);
  // Any other change to an item.
  void report_change(std::string_view key, const Write& write);
  // `size` is nothing if no item went.
  void report_delete(const protocol::Command& command, std::optional<std::size_t> size);

 private:
  void report_read(std::string_view key, Read outcome, std::size_t size);

  Service& service_;
  store::KeySample::Dice& dice_;
  const int socket_;
  const store::Now now_;
};

}  // namespace cuckood::server
