#pragma once

#include <span>

#include "client/cli/arguments.hpp"
#include "client/cli/statistics.hpp"
#include "client/library/key_dump.hpp"

namespace cuckood::cli {

// The source or the target of a copy. It is never connected again, since a server that has
// restarted has other items and CAS values. Its calls throw client::Failure, with its name.
class CopySide {
 public:
  struct Listed {
    std::string key;
    std::uint64_t cas;
    std::int64_t expires_at;  // By the server's clock. Negative for never.
    std::uint32_t bytes;
  };

  CopySide(const Node& node, std::string_view role);

  // Must come first.
  void connect();

  void queue(const auto&... parts) { server_.queue(parts...); }
  client::Reply read();

  // Calls `visit` for each key that starts so, until it returns false.
  void list(std::string_view prefix, const std::function<bool(Listed)>& visit);
  // Calls `visit` with each key's index and its reply to `mg`, which has the value, flags, TTL and
  // CAS. It is no use of the items, and leaves the right to refill a stale one to the clients.
  void peek(std::span<const std::string_view> keys,
            const std::function<void(std::size_t, const client::Reply&)>& visit);

  // cuckood drops the items that its disk's write buffer has no room for. This waits for room, and
  // returns how many bytes may be written now.
  [[nodiscard]] std::size_t await_room();

  // A slow disk makes a server answer that it lacks an item which it has. This tells whether the
  // misses since the last call can be believed.
  [[nodiscard]] bool were_misses_real();
  // The Unix time there, as of that call.
  [[nodiscard]] double time() const { return figure(latest_, "time").value_or(0); }
  // How many seconds its clock was ahead of this machine's at the last listing.
  [[nodiscard]] std::int64_t clock_lead() const { return clock_lead_; }
  // How much the sum of these statistics has grown since connect().
  [[nodiscard]] double growth_of(std::initializer_list<const char*> names);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] double largest_item_bytes() const { return largest_item_bytes_; }
  [[nodiscard]] bool has_setting(const std::string& name, std::string_view value) const;
  [[nodiscard]] bool was_empty() const { return figure(first_, "curr_items") == 0; }

 private:
  template <class Exchange>
  auto named(Exchange exchange);
  Statistics stats(std::string_view group = {});

  const std::string name_;
  client::detail::Connection server_;
  client::detail::KeyDump dump_{server_};
  Statistics settings_;
  double largest_item_bytes_ = 0;
  std::optional<double> write_buffer_bytes_;  // If it is worth waiting for.
  std::int64_t clock_lead_ = 0;
  Statistics first_;
  Statistics latest_;  // As of were_misses_real().
};

}  // namespace cuckood::cli
