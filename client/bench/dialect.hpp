// The wire forms of an operation: text, meta and binary.
#pragma once

#include "client/bench/contents.hpp"
#include "client/library/reply.hpp"

namespace cuckood::bench {

// Where a key stands in its request; one that is alone is both first and last.
struct Place {
  bool first = true;
  bool last = true;
};

void write_operation(client::Bytes& output, Protocol protocol, const Operation& operation,
                     Place place, Contents& contents, std::uint64_t version = 0);

void write_login(client::Bytes& output, Protocol protocol, const client::Security& security);

// A request that changes nothing and counts in no statistic, and the check of its reply.
void write_greeting(client::Bytes& output, Protocol protocol);
bool answers_greeting(const client::Reply& reply, Protocol protocol);

client::ReplyParser parser_for(Protocol protocol);

// Whether a multi-get is one command, whose reply names the hits, rather than a command per key.
inline bool names_its_hits(Protocol protocol) {
  return protocol == Protocol::kText || protocol == Protocol::kGets;
}

}  // namespace cuckood::bench
