#pragma once

#include <string_view>

#include "server/options/command_line.hpp"
#include "server/options/options.hpp"

// The options for logins and TLS. Each function throws StartError.

namespace cuckood::server {

// -Y, -S and -Z.
void read_security_switches(const CommandLine& line, Options& options);

// One of -o's settings whose name starts with "ssl_".
void apply_tls_setting(std::string_view name, std::string_view value, Options& options);

// Checks that the settings and the listeners agree, once all have been read.
void settle_tls(Options& options);

}  // namespace cuckood::server
