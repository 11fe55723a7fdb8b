#pragma once

#include "protocol/parser.hpp"
#include "server/config/bitnami.hpp"
#include "server/config/option_set.hpp"
#include "server/config/sizing.hpp"
#include "server/os/cgroup.hpp"
#include "server/os/disk_files.hpp"
#include "server/os/log.hpp"
#include "store/base/config.hpp"

// Every option, defined once. Its help, variable, manual page and `stats settings` line follow.

namespace cuckood::server {

struct MoveOptions {
  PeerAddress from;
  std::string login_file;
  bool asks_for_tls = false;
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
  std::string server_name;

  [[nodiscard]] bool uses_tls() const {
    return asks_for_tls || !(ca_file + certificate_file + key_file + server_name).empty();
  }
};

// clang-format off
struct TlsOptions : OptionSet {
  using OptionSet::OptionSet;

  std::string chain_file = shown("ssl_chain_cert", text({"-o ssl_chain_cert"}));
  // Empty if the key is in the chain's file.
  std::string key_file = shown("ssl_key", text({"-o ssl_key"}));
  bool key_is_der = shown("ssl_keyformat", is_der(value({"-o ssl_keyformat"})), {"1", "2"});
  std::string ca_file = shown("ssl_ca_cert", text({"-o ssl_ca_cert"}));
  // A client's certificate is ignored (0), optional (1) or needed.
  std::size_t verify_mode = shown("ssl_verify_mode", number({"-o ssl_verify_mode"}, 0, {0, 3}, kPlain));
  bool needs_1_3 = shown("ssl_min_version", read_min_version(value({"-o ssl_min_version"})),
                         {"tlsv1.2", "tlsv1.3"});
  std::string ciphers = shown("ssl_ciphers", text({"-o ssl_ciphers"}));
  bool resumes_sessions = shown("ssl_session_cache", flag({"-o ssl_session_cache"}));
  std::size_t handshake_seconds =
      shown("ssl_handshake_timeout", number({"-o ssl_handshake_timeout"}, 10, {1, 3600}, kSeconds));

  // The verify mode of a listener.
  [[nodiscard]] std::size_t verify_mode_for(Encryption encryption) const {
    if (encryption == Encryption::kTls) return verify_mode;
    return encryption == Encryption::kMutualTls ? 2 : 0;
  }

 private:
  bool read_min_version(const std::optional<std::string>& given);
};

struct FlashOptions : OptionSet {
  using OptionSet::OptionSet;

  std::vector<DiskFile> files = read_files(list({"-o ext_path"}));
  std::size_t least_item_bytes = number({"-o ext_item_size"}, 0, {0, UINT32_MAX}, kBytes);
  // 0 lets the store choose.
  std::size_t write_buffer_bytes = number({"-o ext_wbuf_size"}, 0, {0, 4095 * kMebibyte}, kMebibytes);
  std::size_t threads = shown("ext_threads",
      number({"-o ext_threads"}, store::FlashConfig{}.reader_threads, {1, 64, 0, UINT32_MAX}));

 private:
  [[nodiscard]] static std::vector<DiskFile> read_files(const std::vector<std::string>& given);
};

// Read before the rest, so that a mistake there is reported in this format.
struct LogOptions : OptionSet {
  using OptionSet::OptionSet;

  LogFormat log_format =
      choice<LogFormat>({"--log-format", kMonitoring, "text or json", "NAME"}, {"text", "json"});
};

// A member may depend on those before it.
struct Options : LogOptions {
  explicit Options(GivenOptions given = {}, CgroupLimits limits = {},
                   std::optional<Account> from_variables = {});

  CgroupLimits cgroup;
  std::optional<Account> account;  // It may log in beside those of the users file.

  // Nothing if TCP is off, and 0 if the system is to pick one.
  std::optional<std::uint16_t> port = read_port({"-p,--port", kNetwork,
      "TCP port; -1 picks a free one", "PORT"});
  std::vector<std::string> addresses = split_lists(list({"-l,--listen", kNetwork,
      "Comma-separated addresses, each with an optional :port; * is all (default: loopback)",
      "ADDRESSES"}), ";");
  std::string unix_socket = shown("domain_socket",
      text({"-s,--unix-socket", kNetwork, "Listen on this Unix socket instead of TCP", "PATH"}));
  std::size_t unix_mask = number({"-a,--unix-mask", kNetwork,
      "The Unix socket's permissions", "OCTAL"}, 0700, {0, 07777}, kOctal) & 0777;
  std::size_t max_connections = shown("maxconns",
      number({"-c,--conn-limit", kNetwork, "Most connections at once", "COUNT"}, 1024, {1, 1 << 24}));
  std::size_t backlog = shown("tcp_backlog", number({"-b,--listen-backlog", kNetwork,
      "Most connections waiting to be accepted", "COUNT"}, 1024, {0, INT32_MAX}));
  protocol::Wire wire = shown("binding_protocol",
      choice<protocol::Wire>({"-B,--protocol", kNetwork, "auto, ascii or binary", "NAME"},
                             {"auto", "ascii", "binary"}), {"auto-negotiate", "ascii", "binary"});
  std::vector<std::string> extended = list({"-o,--extended", kNetwork,
      "Comma-separated settings. idle_timeout=TIME closes idle connections. "
      "ext_path=FILE:SIZE keeps evicted items in that file. "
      "drop_privileges forbids the system calls that serving does not need", "SETTINGS",
      kAddsToVariable});
  std::size_t idle_seconds = shown("idle_timeout",
      number({"-o idle_timeout"}, 0, {0, 365 * 24 * 60 * 60, 0, UINT32_MAX}, kSeconds));
  std::size_t socket_mark = number({"-o sock_cookie_id"}, 0, {0, UINT32_MAX}, kPlain);

  std::optional<std::string> auth_file = value({"-Y,--auth-file", kSecurity,
      "Require a text or SASL login, as one of this file's user:password lines", "PATH",
      kProtects});
  std::string users_file = find_users_file(flag({"-S,--enable-sasl", kSecurity,
      "Require a login; without -Y, MEMCACHED_SASL_PWDB names the file", "", kProtects}));
  std::string tenants_file = shown("tenants", text({"--tenants", kSecurity,
      "Divide the keys and the memory among the tenants of this TOML file", "PATH", kProtects}));
  std::size_t login_seconds = shown("login_timeout",
      number({"-o login_timeout"}, 10, {0, 3600}, kSeconds));
  std::optional<TlsOptions> tls = shown("ssl_enabled", flag({"-Z,--enable-ssl", kSecurity,
      "Use TLS, except on -l notls:ADDRESS. Takes -o ssl_chain_cert=PATH,ssl_key=PATH; for "
      "clients' certificates, add ssl_ca_cert=PATH,ssl_verify_mode=2", "", kProtects}))
      ? std::optional<TlsOptions>{given()} : std::nullopt;
  bool drops_privileges = shown("drop_privileges", flag({"-o drop_privileges"}));

  bool allows_shutdown =
      shown("shutdown_command", flag({"-A,--enable-shutdown", kCommands, "Allow shutdown"}));
  bool allows_flush =
      shown("flush_enabled", !flag({"-F,--disable-flush-all", kCommands, 
      "Refuse flush_all, delete_prefix and a lower cache_memlimit"}));
  bool allows_dumps = shown("dump_enabled", !flag({"-X,--disable-dumping", kCommands,
      "Refuse the commands that list keys, and track no hot keys"}));
  bool allows_watching =
      shown("watch_enabled", !flag({"-W,--disable-watch", kCommands, "Refuse watch"}));
  // Giving it also turns `stats detail` on.
  std::optional<std::string> given_delimiter = value({"-D,--delimiter", kCommands,
      "Each of these ends a key's prefix in stats prefixes (default: :/.) and in stats detail "
      "(default: :), which this turns on", "CHARACTERS"});
  std::string prefix_delimiters = delimiters_or(":/.");
  std::string detail_delimiters = delimiters_or(":");
  bool uses_cas = shown("cas_enabled",
      !flag({"-C,--disable-cas", kCommands, "Report every CAS as 0, and fail every cas"}));

  // Empty if it follows the container's limit.
  std::optional<std::size_t> fixed_memory_bytes = read_memory_limit(value({"-m,--memory-limit",
      kMemory, "Most megabytes for items, index and transfers; a size such as 2g; or auto, to fill the "
      "container's limit (default: 64)", "SIZE"}));
  std::size_t asked_memory_bytes =
      fixed_memory_bytes.value_or(automatic_memory_bytes(cgroup.memory.own_limit));
  std::size_t memory_bytes = memory_to_plan_for(asked_memory_bytes, cgroup.memory.limit);
  std::size_t threads = shown("num_threads", number({"-t,--threads", kProcess,
      "Worker threads (default: one for each usable CPU core, up to 16, or 64 in a large cache)",
      "COUNT"},
      default_threads(), {1, 256, 1, INT32_MAX}));
  std::string user = text({"-u,--user", kProcess, "If started as root, run as this user", "USER"});
  bool daemonizes = flag({"-d,--daemon", kProcess, "Run in the background"});
  bool stays_in_foreground = flag({"--foreground", kProcess, "Ignore -d, as a service manager needs"});
  std::string pid_file = text({"-P,--pidfile", kProcess, "Keep the process id in this file", "PATH"});

  PeerAddress take_over = read_peer_address("--take-over", text({"--take-over", kProcess,
      "Replace the cuckood at this host:port or Unix socket, with all its items and clients", "ADDRESS"}));
  bool shares_address = flag({"--shared-address", kProcess,
      "The address of --take-over is a load balancer's, which will lead to this server too"});
  std::string handover_key_file = shown("handover_key", text({"--handover-key", kSecurity,
      "A secret that lets a server on another host, or another user's, take over", "PATH", kProtects}));
  std::size_t handover_wait_seconds = shown("handover_wait", number({"--handover-wait", kProcess,
      "When told to stop, go on serving this long in case a successor comes", "TIME"}, 0, {0, 24 * 60 * 60}, kSeconds));

  MoveOptions move{
      read_peer_address("--move-from", text({"--move-from", kProcess,
          "Follow the memcached at this host:port or Unix socket, until cuckoo-cli move cut-over", "ADDRESS", kProtects})),
      text({"--move-login", kSecurity, "Log in to --move-from's memcached as this file's first user:password line", "PATH"}),
      flag({"--move-tls", kSecurity, "Use TLS to that memcached; each of the next four implies it"}),
      text({"--move-tls-ca", kSecurity, "The authorities that it is checked against (default: the system's)", "PATH"}),
      text({"--move-tls-cert", kSecurity, "A certificate to show it", "PATH"}),
      text({"--move-tls-key", kSecurity, "The key, if it is not in that file", "PATH"}),
      text({"--move-tls-name", kSecurity, "The name in its certificate (default: its host)", "NAME"})};

  std::size_t max_item_bytes = shown("item_size_max", quantity("-I", value({"-I,--max-item-size",
      kMemory, "Largest item, from 1k to half of -m or 1g (default: 1m)", "SIZE"}).value_or("1m"),
      kBytes, {1024, 1024 * kMebibyte}));
  bool preallocates = shown("preallocate", flag({"-L,--enable-largepages", kMemory,
      "Take all of -m from the system at the start, so that no write waits for it"}));
  bool evicts = shown("evictions", !flag({"-M,--disable-evictions", kMemory,
      "When full, refuse writes instead of evicting"}), {"off", "on"});
  store::Eviction eviction = shown("eviction", choice<store::Eviction>({"--eviction", kMemory,
      "adaptive, or the fixed rule lru or s3fifo", "NAME"}, {"adaptive", "lru", "s3fifo"}),
      {"adaptive", "lru", "s3fifo"});
  bool compresses = shown("compress", flag({"--compress", kMemory,
      "Hold more items by compressing values; only for clients that trust each other, or tenants"}));
  std::optional<FlashOptions> flash = read_flash_options();
  std::string snapshot_file = shown("memory_file", text({"-e,--memory-file", kMemory,
      "Save the cache here on stopping; load and delete the file on starting", "PATH"}));
  std::size_t shards = shown("shards", number({"--shards", kMemory,
      "Tables, each with its own lock (default: from -m and -t)", "COUNT"},
      store::default_shard_count(memory_bytes, threads), {1, store::kMaxShards}));
  std::size_t max_kicks = shown("max_kicks", number({"--max-kicks", kMemory,
      "Displacements that an insertion tries before its table is resized", "COUNT"},
      store::Config{}.max_kicks, {1, store::kMaxKicksLimit}));

  std::size_t metrics_port = number({"--metrics-port", kMonitoring,
      "Serve /metrics and /healthz over HTTP (default: 0, which is off)", "PORT"}, 0,
      {0, UINT16_MAX}, kPlain);
  std::vector<std::string> metrics_addresses = split_lists(list({"--metrics-listen", kMonitoring,
      "Addresses for the metrics, written as for -l (default: those of -l)", "ADDRESSES"}), ";");
  std::size_t verbosity = count({"-v,--verbose", kMonitoring,
      "Log why connections are dropped; twice, log every connection"});

  // These follow from the options above.
  std::vector<ListenAddress> listen;          // Empty if there is a Unix socket.
  std::vector<ListenAddress> metrics_listen;  // Empty if there is no metrics port.
  std::vector<std::string> ignored;             // Options that tune what only memcached has.

  [[nodiscard]] bool needs_login() const { return !users_file.empty() || account; }
  [[nodiscard]] store::Config store_config(std::uint64_t seed, std::size_t tenants = 1) const {
    const std::size_t tables = given().values.contains("--shards")
        ? shards : store::default_shard_count(memory_bytes, threads, tenants);
    return {memory_bytes, tables, max_kicks, evicts, eviction, seed, compresses, threads, tenants};
  }
  // Needs `flash`.
  [[nodiscard]] store::FlashConfig flash_config() const {
    return {flash->write_buffer_bytes, max_item_bytes, flash->threads, flash->least_item_bytes};
  }

 private:
  [[nodiscard]] std::optional<std::uint16_t> read_port(OptionSpec spec);
  [[nodiscard]] std::string find_users_file(bool has_sasl) const;
  [[nodiscard]] std::size_t default_threads() const;
  [[nodiscard]] std::optional<std::size_t> read_memory_limit(const std::optional<std::string>& given);
  [[nodiscard]] std::optional<FlashOptions> read_flash_options();
  [[nodiscard]] std::string delimiters_or(std::string_view usual) const;
  void find_listeners();
  void find_metrics_listeners();
  void check_sizes() const;
  void show_memcached_settings();
  void read_memcached_only_options();
};
// clang-format on

// Reads the command line, from the name of the program on, and the variables. Returns nothing if it
// has printed the help or the version instead. Throws StartError, having first set the log's format
// for it.
[[nodiscard]] std::optional<Options> parse_options(std::vector<std::string> arguments);

}  // namespace cuckood::server
