#pragma once

#include "protocol/model/command.hpp"
#include "server/security/rights.hpp"

namespace cuckood::server {

// For a user who is no admin. It leaves a command that the rights allow, narrowed to them, or one
// that only answers. It never looks at the store, so a refusal says nothing of what is there.
// `owner` is for a command that has a key.
void screen(protocol::Command& command, store::TenantId owner, const Rights& rights);

}  // namespace cuckood::server
