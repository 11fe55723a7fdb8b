// A client for cuckood and other servers that speak memcached's text protocol.
// This is the library's only public header; it is installed as <cuckood/client.hpp>.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuckood::client {

inline constexpr std::string_view kDefaultAddress = "127.0.0.1:11211";
inline constexpr std::size_t kMaxKeyBytes = 250;
inline constexpr std::size_t kMaxValueBytes = std::size_t{1} << 30;

enum class Status {
  kOk,
  kNotFound,   // A miss.
  kNotStored,  // `add` found the key, or `replace`, `append` or `prepend` did not.
  kChanged,    // `compare_and_set` found another CAS.
  // The rest are failures, and come with a message.
  kInvalidArgument,  // Nothing was sent.
  kUnreachable,      // Nothing was sent.
  kDenied,           // The server wants a login or TLS, or refused the login.
  kServerError,      // The server refused the request.
  kTimeout,          // After these last three, a write may or may not have happened.
  kDisconnected,
  kBadReply,
};

// How a request ended. True only for Status::kOk.
struct [[nodiscard]] Outcome {
  Status status = Status::kOk;
  std::string message;  // Safe to print: the server's bytes are escaped.

  explicit operator bool() const { return status == Status::kOk; }
  // Tells a failure from an ordinary "no", such as a miss.
  [[nodiscard]] bool failed() const { return status >= Status::kInvalidArgument; }
};

// An outcome with a value, which is empty unless the status is kOk.
template <typename T>
struct [[nodiscard]] Result : Outcome {
  T value{};

  const T& operator*() const { return value; }
  const T* operator->() const { return &value; }
};

struct Item {
  std::string data;
  std::uint32_t flags = 0;
  std::uint64_t cas = 0;
};

struct StoreOptions {
  // From now, even beyond the protocol's 30 days. Zero means never; a negative one, at once.
  std::chrono::seconds ttl{0};
  std::uint32_t flags = 0;
};

struct KeyInfo {
  std::string key;
  std::int64_t expires_at = 0;  // Unix time, or 0 for never.
  std::uint64_t bytes = 0;      // With the server's overhead.
};

// The share of recent reads that would have hit with other amounts of memory.
struct HitRatioCurve {
  std::map<int, double> hit_ratios;  // By the percentage of the present limit.
  bool has_enough_samples = false;
  bool is_for_ram_only = false;  // The server has a flash tier, whose hits count as misses here.
  std::uint64_t reads = 0;       // What "recent" means,
  std::uint64_t seconds = 0;     // and so is this.
};

// Estimates for the keys with one prefix. Reads and evictions count since the statistics' reset.
struct PrefixGroup {
  std::string name;
  std::uint64_t items = 0;
  std::uint64_t bytes = 0;
  std::uint64_t reads = 0;
  std::uint64_t evictions = 0;
  double hit_ratio = 0;
  double unread_share = 0;  // Of the items.
};

struct PrefixReport {
  std::vector<PrefixGroup> groups;  // Largest first.
  PrefixGroup ungrouped;            // Keys with no further delimiter.
  PrefixGroup total;
  // How far a figure may be off, 19 times in 20.
  std::uint64_t bytes_error = 0;
  std::uint64_t reads_error = 0;
  std::uint64_t evictions_error = 0;
};

struct ConnectionInfo {
  int socket = -1;  // The `cfd` of its WatchEvents.
  std::string address;
  std::string user;  // Empty with no login.
  std::uint64_t idle_seconds = 0;
  // memcached gives none of these.
  std::uint64_t requests = 0;
  std::uint64_t bytes_read = 0;
  std::uint64_t bytes_written = 0;
};

// One line of `watch`. It lasts only for the call that it is given to.
struct WatchEvent {
  std::string_view line;

  // Such as "type" or "status". Empty if there is none.
  [[nodiscard]] std::string_view field(std::string_view name) const;
  [[nodiscard]] std::string key() const;  // Decoded.
  // Not 0 if this line only says that so many others were lost.
  [[nodiscard]] std::uint64_t skipped() const;
};

// The files are PEM, and are read each time the client connects.
struct TlsOptions {
  std::string ca_file;           // The authorities to trust; if empty, the system's.
  std::string certificate_file;  // For a server that asks for one.
  std::string key_file;          // If the key is not in `certificate_file`.
  std::string server_name;       // What the server's certificate must name; if empty, the host.
};

struct Security {
  std::string user;  // If it is not empty, each connection starts with a login.
  std::string password;
  std::optional<TlsOptions> tls;
};

namespace detail {
class Connection;
}

// Requests to send together with Client::run. Keys and values are copied in.
class Pipeline {
 public:
  Pipeline& get(std::string_view key);
  Pipeline& set(std::string_view key, std::string_view data, StoreOptions options = {});
  Pipeline& remove(std::string_view key);
  Pipeline& touch(std::string_view key, std::chrono::seconds ttl);

 private:
  friend class Client;
  struct Step {
    enum class Verb { kGet, kSet, kRemove, kTouch } verb;
    std::string key;
    std::string data;
    StoreOptions options;
  };
  std::vector<Step> steps_;
};

// One connection, opened on first use and again after it fails or the server closes it. A request
// is never sent twice. Not thread-safe: give each thread its own.
//
// A key has 1 to kMaxKeyBytes bytes, none of them a space, CR, LF or NUL. Values hold any bytes.
class Client {
 public:
  // `address` is "host", "host:port", "[IPv6]:port" or the path of a Unix socket. `timeout` bounds
  // each call as a whole, apart from looking up a host's name.
  explicit Client(std::string_view address = kDefaultAddress,
                  std::chrono::milliseconds timeout = std::chrono::seconds{2},
                  Security security = {});
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  ~Client();

  Result<Item> get(std::string_view key);
  // One round trip. Keys that miss are absent from the map.
  Result<std::map<std::string, Item>> get_many(const std::vector<std::string>& keys);

  Outcome set(std::string_view key, std::string_view data, StoreOptions options = {});
  Outcome add(std::string_view key, std::string_view data, StoreOptions options = {});
  Outcome replace(std::string_view key, std::string_view data, StoreOptions options = {});
  Outcome append(std::string_view key, std::string_view data);
  Outcome prepend(std::string_view key, std::string_view data);
  // Stores only if the item still has the CAS that `get` returned.
  Outcome compare_and_set(std::string_view key, std::string_view data, std::uint64_t cas,
                          StoreOptions options = {});

  Outcome remove(std::string_view key);
  Outcome touch(std::string_view key, std::chrono::seconds ttl);
  // Both return the new number. `increment` wraps at 2^64 and `decrement` stops at 0.
  Result<std::uint64_t> increment(std::string_view key, std::uint64_t amount = 1);
  Result<std::uint64_t> decrement(std::string_view key, std::uint64_t amount = 1);

  // One result per step, in order; only a `get` fills in the item. A step that is invalid fails
  // alone. If the connection fails, the steps not yet answered carry that failure.
  [[nodiscard]] std::vector<Result<Item>> run(const Pipeline& pipeline);

  // Drops every item, now or after `delay`.
  Outcome flush(std::chrono::seconds delay = {});
  // Drops every item whose key starts so. In a large cache that needs a timeout of some seconds.
  Outcome delete_prefix(std::string_view prefix);
  // A server in a container may keep to less. `limit_maxbytes` in stats() is the limit in force.
  Outcome set_memory_limit(std::uint32_t megabytes);
  Result<std::string> version();
  // `group` is empty, or a word such as "settings".
  Result<std::map<std::string, std::string>> stats(std::string_view group = {});
  // Calls `visit` for each key until it returns false. It must not use this client. Here the
  // timeout applies to each key, not to the whole listing. A listing that is cut short fails.
  Outcome for_each_key(const std::function<bool(const KeyInfo&)>& visit);

  Result<HitRatioCurve> curve();
  // The largest groups of keys, or with `under`, those one level down.
  Result<PrefixReport> prefixes(std::string_view under = {});
  Result<std::vector<ConnectionInfo>> clients();
  // Calls `visit` for each event of those kinds, such as "fetchers", and `when_quiet` after each
  // tenth of a second with none, until either returns false. They must not use this client.
  Outcome watch(const std::vector<std::string>& kinds,
                const std::function<bool(const WatchEvent&)>& visit,
                const std::function<bool()>& when_quiet = {});

 private:
  std::unique_ptr<detail::Connection> connection_;
};

}  // namespace cuckood::client
