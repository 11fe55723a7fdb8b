#pragma once

#include <map>
#include <vector>

#include "server/moving/exchange.hpp"

// Asking memcached about itself. Each calls `done` on the link's thread, if an answer comes.

namespace cuckood::server::moving {

// One of memcached's clients.
struct Peer {
  std::string name;  // Its descriptor there, a space, and its address.
  bool is_running = false;
  std::uint64_t idle_seconds = 0;

  [[nodiscard]] std::string_view address() const {
    return std::string_view{name}.substr(name.find(' ') + 1);
  }
};
[[nodiscard]] std::shared_ptr<Exchange> list_peers(store::Store& store,
                                                   std::function<void(std::vector<Peer>)> done);

// Its statistics and its settings.
struct Figures : std::map<std::string, std::string, std::less<>> {
  // 0 if there is none.
  [[nodiscard]] std::uint64_t count(std::string_view name) const;
  [[nodiscard]] bool says(std::string_view name, std::string_view value) const;
};
[[nodiscard]] std::shared_ptr<Exchange> ask_for_figures(store::Store& store,
                                                        std::function<void(const Figures&)> done);

// For a short value. It is empty on a miss.
[[nodiscard]] std::shared_ptr<Exchange> ask_for_value(store::Store& store, std::string_view key,
                                                      std::function<void(std::string_view)> done);

}  // namespace cuckood::server::moving
