#include "client/cli/claims.hpp"

#include "client/cli/meta.hpp"

namespace cuckood::cli {

void Claims::note(std::string_view key, const client::Reply& reply) {
  if (reply.kind == client::Reply::Kind::kError || !has_token(reply.line, "W")) return;
  won_.push_back({std::string{key}, number_in<std::uint64_t>(reply.line, "c")});
}

void Claims::give_back(client::detail::Connection& server) {
  // Marking the item as stale again frees the right. The CAS spares a value that came meanwhile.
  for (const auto& [key, cas] : won_) {
    const auto [word, base64] = client::MetaKey{key};
    server.queue("md ", word, base64, " I", cas == 0 ? "" : " C" + std::to_string(cas));
  }
  for (std::size_t left = std::exchange(won_, {}).size(); left > 0; --left) {
    server.restart_timeout();
    if (const client::Reply reply = server.read(); client::outcome_of(reply).failed())
      client::reject(reply);
  }
}

}  // namespace cuckood::cli
