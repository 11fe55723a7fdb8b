#include "server/session/expanded_reply.hpp"

namespace cuckood::server {

ExpandedReply::ExpandedReply(store::Store& store, Output& output, const protocol::Command& command,
                             const protocol::Result& result, store::ItemView item)
    : store_{store}, value_{item}, tail_{store} {
  output.extend_to(protocol::write_head(output.end(), command, result));
  foot_.assign(output.end(), protocol::write_foot(output.end(), command, result));
}

void ExpandedReply::begin() {
  tail_.append(std::exchange(value_.tail, {}));
  std::string_view tail;
  tail_.for_each_piece([&](std::string_view only_piece) { return tail = only_piece, false; });
  blocks_.emplace(store_.dictionaries(), value_.chain, tail, value_.size);
}

bool ExpandedReply::step(Output& output, store::Now /*now*/) {
  output.extend_to(blocks_->expand_next(output.end()));
  if (!blocks_->done()) return true;
  output.extend_to(std::ranges::copy(foot_, output.end()).out);
  return false;
}

}  // namespace cuckood::server
