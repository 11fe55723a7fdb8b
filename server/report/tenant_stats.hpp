#pragma once

#include "server/report/stats.hpp"

namespace cuckood::server {

// The figures of each tenant that the rights show, as NAME:FIGURE.
void add_tenants(StatList& list, Service& service, const store::Stats& store, const Rights& rights,
                 store::Now now);
// These stand in for `stats` and `stats items`, with the sums of those tenants alone.
void add_own_totals(StatList& list, Service& service, const Rights& rights, store::Now now);
void add_own_items(StatList& list, Service& service, const Rights& rights, store::Now now);

}  // namespace cuckood::server
