#pragma once

#include <memory>

#include "server/service/service.hpp"
#include "server/session/pending.hpp"

// The replies that may be of any length, and so are written in bounded steps. Each keeps a copy of
// its command, but nothing that it points to. Rights must outlive it, and may change meanwhile.

namespace cuckood::server {

using Listing = std::unique_ptr<Pending>;

[[nodiscard]] Listing list_items(Service& service, const protocol::Command& command,
                                 const Rights& rights, const Waker& wake);
[[nodiscard]] Listing list_connections(Service& service, const protocol::Command& command);
[[nodiscard]] Listing list_prefixes(Service& service, const protocol::Command& command,
                                    const Rights& rights, const Waker& wake);
[[nodiscard]] Listing list_detail(Service& service, const protocol::Command& command);
[[nodiscard]] Listing list_events(std::unique_ptr<Watchers::Watcher> watcher);

}  // namespace cuckood::server
