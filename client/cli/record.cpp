// Turns a server's `watch` stream into a trace in the format of Twitter's cache traces.
#include <fmt/format.h>
#include <openssl/evp.h>

#include <fstream>
#include <random>
#include <unordered_map>

#include "client/cli/commands.hpp"
#include "client/cli/statistics.hpp"
#include "client/cli/watch.hpp"
#include "client/terminal/interrupt.hpp"
#include "client/terminal/progress_line.hpp"
#include "client/terminal/recording.hpp"
#include "client/terminal/server_title.hpp"

namespace cuckood::cli {
namespace {

class Recorder {
 public:
  Recorder(std::ostream& out, const Arguments& arguments, bool is_memcached)
      : out_{out}, arguments_{arguments}, is_memcached_{is_memcached} {}

  bool take(const client::WatchEvent& event) {
    lost_lines += event.skipped();
    const std::string_view type = event.field("type");
    if (type == "flush_all" || type == "delete_prefix") ++bulk_deletions;
    const auto number = client::to_number<std::uint64_t>(event.field("gid"));
    if (!number || (type != "item_get" && type != "item_store" && type != "deleted")) return true;

    if (is_memcached_) forget_lookup_for(event, *number);
    if (auto row = row_of(event, type)) held_.emplace(*number, std::move(*row));
    const bool is_enough = arguments_.limit && written + held_.size() > *arguments_.limit;
    return write_all_but(kRowsHeld) && !is_enough;
  }

  bool write_all_but(std::size_t rows) {
    for (; held_.size() > rows && written != arguments_.limit; held_.erase(held_.begin())) {
      const Row& row = held_.begin()->second;
      out_ << row.text;
      if (written++ == 0) first_time = row.time;
      last_time = row.time;
      if (written % 4096 == 0)
        progress.draw(client::format_count(static_cast<double>(written)) + " requests");
    }
    return out_ && written != arguments_.limit;
  }

  std::uint64_t written = 0;
  std::uint64_t lost_lines = 0;
  std::uint64_t bulk_deletions = 0;
  double first_time = 0;
  double last_time = 0;
  client::ProgressLine progress;

 private:
  // memcached sends each thread's events in bursts, so they are put in order first.
  static constexpr std::size_t kRowsHeld = 16'384;

  struct Row {
    std::string text;
    double time;
  };
  struct Lookup {
    std::string key;
    std::uint64_t number = 0;
  };

  // memcached also reports as a read the lookup that each write or deletion starts with.
  void forget_lookup_for(const client::WatchEvent& event, std::uint64_t number) {
    const std::string_view key = event.field("key");
    // A deletion does not name its connection, but directly follows its lookup.
    if (const std::string_view socket = event.field("cfd"); !socket.empty()) last_socket_ = socket;
    Lookup& last = last_lookups_[last_socket_];
    if (event.field("type") == "item_get") {
      last = {std::string{key}, number};
    } else if (std::exchange(last.key, {}) == key) {
      held_.erase(last.number);
    }
  }

  [[nodiscard]] std::string name_for(const client::WatchEvent& event) const {
    if (!arguments_.hashes_keys) return client::escape(event.field("key"));
    const std::string salted = salt_ + event.key();
    std::array<std::uint64_t, 4> digest{};
    EVP_Digest(salted.data(), salted.size(), reinterpret_cast<unsigned char*>(digest.data()),
               nullptr, EVP_sha256(), nullptr);
    return fmt::format("{:016x}", digest.front());
  }

  [[nodiscard]] std::optional<Row> row_of(const client::WatchEvent& event,
                                          std::string_view type) const {
    constexpr std::int64_t kLongestTtl = 5 * 365 * 86'400;
    const auto number = [&](std::string_view name) {
      return client::to_number<std::int64_t>(event.field(name)).value_or(0);
    };
    std::string_view operation = type == "item_get" ? "get" : "delete";
    // memcached prints a time that has passed as a number near 2^32.
    const std::int64_t ttl = static_cast<std::int32_t>(number("ttl"));
    if (type == "item_store") {
      operation = event.field("cmd");
      // On another server these two may well succeed.
      const bool is_conditional = operation == "add" || operation == "replace";
      const std::string_view status = event.field("status");
      if (status != "stored" && !(is_conditional && status == "not_stored")) return std::nullopt;
      if (operation == "touch" || operation == "invalidate") operation = "replace";
      if (ttl < 0) operation = "delete";
    }
    std::string_view microseconds = event.field("ts");
    const double seconds =
        client::to_number<double>(client::take_until(microseconds, '.')).value_or(0);
    const double time = seconds + client::to_number<double>(microseconds).value_or(0) / 1e6;
    return Row{fmt::format("{:.6f},{},{},{},{},{},{}\n", time, name_for(event), event.key().size(),
                           number("size"), number("cfd"), client::escape(operation),
                           std::clamp<std::int64_t>(ttl, 0, kLongestTtl)),
               time};
  }

  static std::string new_salt() {
    std::random_device entropy;
    return fmt::format("{:08x}{:08x}{:08x}{:08x}", entropy(), entropy(), entropy(), entropy());
  }

  std::ostream& out_;
  const Arguments& arguments_;
  const bool is_memcached_;
  const std::string salt_ = new_salt();  // Never written, so that guessed keys cannot be checked.
  std::map<std::uint64_t, Row> held_;    // By the event's number.
  std::unordered_map<std::string, Lookup> last_lookups_;  // By connection.
  std::string last_socket_;
};

void sum_up(const Recorder& recorder) {
  const auto count = [](std::uint64_t number) {
    return client::format_count(static_cast<double>(number));
  };
  const double seconds = recorder.last_time - recorder.first_time;
  std::cerr << "recorded " << count(recorder.written) << " requests";
  if (seconds > 0) {
    std::cerr << fmt::format(" in {}, at --rate {:.0f}", client::format_seconds(seconds),
                             std::ceil(static_cast<double>(recorder.written) / seconds));
  }
  std::cerr << "; the server dropped " << count(recorder.lost_lines) << " lines\n";
  if (recorder.bulk_deletions != 0) {
    std::cerr << count(recorder.bulk_deletions)
              << " flush_all or delete_prefix commands came meanwhile, which a trace cannot hold\n";
  }
}

}  // namespace

ExitStatus run_record(const Arguments& arguments) {
  const Node& node = arguments.nodes.front();
  client::Client server = node.client();
  const auto before = server.stats();
  if (!before) return status_of(before, node);

  const bool has_file = arguments.file && arguments.file != "-";
  std::ofstream file;
  if (has_file) file.open(*arguments.file, std::ios::binary);
  if (file.fail()) {
    throw std::system_error{errno, std::generic_category(),
                            "cannot write " + client::quote(*arguments.file)};
  }
  std::ostream& out = has_file ? file : std::cout;
  out << client::kRecordingMark << " from " << client::server_title(*before)
      << "\ntimestamp,key,key size,value size,client,operation,TTL\n"
      << std::flush;

  client::catch_interrupts();
  Recorder recorder{out, arguments, !before->contains("cuckood_version")};
  const auto outcome = watch_until_end(node, arguments, {"fetchers", "mutations", "deletions"},
                                       {std::bind_front(&Recorder::take, &recorder),
                                        [&] { return recorder.write_all_but(0) && out.flush(); }});
  recorder.write_all_but(0);
  recorder.progress.clear();

  // memcached does not tell the watcher of the lines that its workers drop.
  const auto dropped_in = [](const Statistics& figures) {
    return figure(figures, "log_worker_dropped").value_or(0);
  };
  const auto after = server.stats();
  recorder.lost_lines += std::llround(std::max(dropped_in(*after) - dropped_in(*before), 0.0));
  if (outcome || recorder.written != 0) sum_up(recorder);
  if (has_file) file.close();  // Some file systems report a full disk only now.
  if (!out.flush()) return complain(kFailed, "cannot write the trace");
  return outcome ? status_of(after, node) : status_of(outcome, node);
}

}  // namespace cuckood::cli
