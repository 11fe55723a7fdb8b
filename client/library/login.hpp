// The client's side of logging in. Everything here throws Failure.
#pragma once

#include "client/library/queue.hpp"
#include "client/library/reply.hpp"

namespace cuckood::client {

// Throws unless the user and the password can be sent, or there are none.
void check_login(const Security& security);

void write_text_login(Bytes& output, const Security& security);

// Throws unless `reply` says that a login succeeded.
void expect_logged_in(const Reply& reply);

// Throws if `reply` says that the server wants a login or TLS first.
void expect_admitted(const Reply& reply);

}  // namespace cuckood::client
