#pragma once

#include <array>

#include "server/options/command_line.hpp"

namespace cuckood::server {

// clang-format off
inline constexpr auto kOptionSpecs = [] {
  using enum OptionSpec::Kind;
  using enum OptionSpec::Rule;
  return std::to_array<OptionSpec>({
    {"-p,--port", kValue, "PORT", "Network", "TCP port (default: 11211)"},
    {"-l,--listen", kList, "ADDRESSES", "Network",
     "Addresses between commas, each with an optional :port; * is all (default: loopback)"},
    {"-s,--unix-socket", kValue, "PATH", "Network", "Listen on this Unix socket instead of TCP"},
    {"-a,--unix-mask", kValue, "OCTAL", "Network", "The Unix socket's permissions (default: 700)"},
    {"-c,--conn-limit", kValue, "COUNT", "Network", "Most connections at once (default: 1024)"},
    {"-b,--listen-backlog", kValue, "COUNT", "Network",
     "Most connections waiting to be accepted (default: 1024)"},
    {"-B,--protocol", kValue, "NAME", "Network", "ascii, binary or auto (default: auto)"},
    {"-o,--extended", kList, "SETTINGS", "Network",
     "Settings between commas. idle_timeout=SECONDS closes idle connections", kAddsToVariable},

    {"-m,--memory-limit", kValue, "SIZE", "Memory",
     "Megabytes for items, index and transfers; a size such as 2g; or auto, to fit the "
     "container's limit (default: 64)"},
    {"-I,--max-item-size", kValue, "SIZE", "Memory",
     "Largest item, from 1k to half of -m or 1g (default: 1m)"},
    {"-M,--disable-evictions", kSwitch, "", "Memory", "When full, refuse writes instead of evicting"},
    {"--eviction", kValue, "NAME", "Memory",
     "adaptive, or the fixed rule lru or s3fifo (default: adaptive)"},
    {"-e,--memory-file", kValue, "PATH", "Memory",
     "Save the cache to this file on stopping, and load it on starting"},
    {"--shards", kValue, "COUNT", "Memory",
     "Tables, each with its own lock (default: from -m and -t)"},
    {"--max-kicks", kValue, "COUNT", "Memory",
     "Displacements that an insertion tries before its table is resized (default: 64)"},

    {"-Y,--auth-file", kValue, "PATH", "Security",
     "Require a text or SASL login, as one of this file's user:password lines", kMayNotBeBlank},
    {"-S,--enable-sasl", kSwitch, "", "Security",
     "The same, with the file that MEMCACHED_SASL_PWDB names if there is no -Y"},
    {"-Z,--enable-ssl", kSwitch, "", "Security",
     "Speak TLS, except on -l notls:ADDRESS. Takes -o ssl_chain_cert=PATH,ssl_key=PATH; for clients' "
     "certificates, add ssl_ca_cert=PATH,ssl_verify_mode=2"},

    {"-A,--enable-shutdown", kSwitch, "", "Commands", "Allow shutdown"},
    {"-F,--disable-flush-all", kSwitch, "", "Commands", "Refuse flush_all"},
    {"-X,--disable-dumping", kSwitch, "", "Commands", "Refuse the commands that list keys, and track no hot keys"},
    {"-C,--disable-cas", kSwitch, "", "Commands", "Report every CAS as 0, and let none match"},

    {"-t,--threads", kValue, "COUNT", "Process",
     "Worker threads (default: one for each processor of the CPU quota, up to 16)"},
    {"-u,--user", kValue, "USER", "Process", "If started as root, run as this user"},
    {"-d,--daemon", kSwitch, "", "Process", "Run in the background"},
    {"-P,--pidfile", kValue, "PATH", "Process", "Keep the process id in this file"},

    {"--metrics-port", kValue, "PORT", "Monitoring",
     "Serve /metrics and /healthz over HTTP, on the addresses of -l (default: 0, which is off)"},
    {"--log-format", kValue, "NAME", "Monitoring", "text or json (default: text)"},
    {"-v,--verbose", kSwitch, "", "Monitoring",
     "Log why connections are dropped; twice, log every connection"},

    // memcached's, for features that are not here. Each stops the start.
    {"-U,--udp-port", kValue, "", "", ""},

    // memcached's, and ignored.
    {"-f,--slab-growth-factor", kValue, "", "", ""},
    {"-n,--slab-min-size", kValue, "", "", ""},
    {"-R,--max-reqs-per-event", kValue, "", "", ""},
    {"-N,--napi-ids", kValue, "", "", ""},
    {"-D", kValue, "", "", ""},
    {"-L,--enable-largepages", kSwitch, "", "", ""},
    {"-k,--lock-memory", kSwitch, "", "", ""},
    {"-r,--enable-coredumps", kSwitch, "", "", ""},
    {"-W,--disable-watch", kSwitch, "", "", ""},
  });
}();
// clang-format on

inline constexpr auto kIgnoredOptions =
    std::to_array<std::string_view>({"-f", "-n", "-R", "-N", "-D", "-L", "-k", "-r", "-W"});

}  // namespace cuckood::server
