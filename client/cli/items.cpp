// The commands that name keys.
#include <unistd.h>

#include <array>
#include <fstream>

#include "client/cli/claims.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/item_info.hpp"
#include "client/cli/meta.hpp"

namespace cuckood::cli {
namespace {

using client::escape;
using client::Outcome;
using client::Reply;
using client::Status;
using client::detail::Connection;

// Stops just past the largest value, which the library then refuses.
std::string read_value(const std::optional<std::string>& path) {
  std::ifstream file;
  if (path && path != "-") file.open(*path, std::ios::binary);
  std::istream& input = path && path != "-" ? file : std::cin;
  std::string value;
  std::array<char, 1 << 16> block{};
  while (input && value.size() <= client::kMaxValueBytes) {
    input.read(block.data(), block.size());
    value.append(block.data(), input.gcount());
  }
  if (!input && !input.eof()) {
    throw std::system_error{errno, std::generic_category(),
                            "cannot read " + client::quote(path.value_or("-"))};
  }
  return value;
}

Outcome change_one(const Arguments& arguments) {
  client::Client server = arguments.nodes.front().client();
  if (arguments.command == "set") {
    return server.set(arguments.key,
                      arguments.value ? *arguments.value : read_value(arguments.file),
                      arguments.store);
  }
  auto number = arguments.command == "incr" ? server.increment(arguments.key, arguments.amount)
                                            : server.decrement(arguments.key, arguments.amount);
  if (number) std::cout << *number << '\n';
  return number;
}

// The next key that is listed on standard input, without the further columns of `keys --long`.
std::optional<std::string> next_listed_key() {
  constexpr std::size_t kMaxLineBytes = 4096;
  std::string line;
  for (int byte = 0; byte != EOF;) {
    byte = std::cin.get();
    if (std::cin.bad()) throw std::invalid_argument{"cannot read the keys on standard input"};
    if (byte == 0) throw std::invalid_argument{"the list of keys is not text in UTF-8"};
    if (line.size() > kMaxLineBytes) throw std::invalid_argument{"a line is too long for a key"};
    if (byte != '\n' && byte != '\r' && byte != EOF) {
      line += static_cast<char>(byte);
      continue;
    }
    std::string_view columns = client::trim(client::without_byte_order_mark(line));
    if (!columns.empty()) return client::unescape(client::trim(client::take_until(columns, '\t')));
    line.clear();
  }
  return std::nullopt;
}

// Runs get, delete, touch or info on keys, many at a time. It keeps to the classic commands, which
// proxies pass, unless a key needs base64.
class KeyRunner {
 public:
  KeyRunner(const Arguments& arguments, std::chrono::seconds ttl, bool prints_bare_value)
      : arguments_{arguments}, exptime_{client::to_exptime(ttl)}, is_bare_{prints_bare_value} {}

  // A key that is missing is tried again as `otherwise`, if that differs.
  void add(std::string key, const std::string& otherwise = {}) {
    constexpr std::size_t kKeysAtOnce = 200;
    batch_.push_back({std::move(key), otherwise});
    if (batch_.size() >= kKeysAtOnce) run_batch();
  }
  [[nodiscard]] bool has_failed() const { return is_cut_off_; }
  ExitStatus finish() {
    while (!batch_.empty()) run_batch();
    return status_;
  }

 private:
  struct Job {
    std::string key;
    std::string otherwise;
  };

  void note(const Outcome& outcome, const std::string& key) {
    status_ = std::max(status_, status_of(outcome, node_, key));
  }

  void run_batch() {
    std::vector<Job> jobs = std::exchange(batch_, {});
    if (is_cut_off_) return;
    const Outcome outcome = server_.attempt([&](Connection&) {
      std::erase_if(jobs, [&](const Job& job) { return !try_queue(job); });
      for (const Job& job : jobs) {
        settle(job, answer(job.key));
        server_.restart_timeout();
      }
      claims_.give_back(server_);
      find_those_in_extstore(described_, server_);
      print_described();
      return Outcome{};
    });
    is_cut_off_ = !outcome;
    note(outcome, "");
  }

  void settle(const Job& job, const Outcome& outcome) {
    const bool is_absent =
        outcome.status == Status::kNotFound || outcome.status == Status::kInvalidArgument;
    if (is_absent && !job.otherwise.empty() && job.otherwise != job.key) {
      batch_.push_back({job.otherwise});
    } else {
      note(outcome, job.key);
    }
  }

  bool try_queue(const Job& job) try {
    const auto [word, base64] = client::MetaKey{job.key};
    const std::string& command = arguments_.command;
    if (command == "info") {
      server_.queue(me_request(job.key), "\r\nmg ", word, base64, " s f t c u");
    } else if (command == "get") {
      base64.empty() ? server_.queue("get ", word) : server_.queue("mg ", word, " b v c");
    } else if (command == "delete") {
      server_.queue(base64.empty() ? "delete " : "md ", word, base64);
    } else {
      server_.queue(base64.empty() ? "touch " : "mg ", word, base64.empty() ? " " : " b c T",
                    exptime_);
    }
    return true;
  } catch (const client::Failure& invalid) {
    settle(job, {invalid.status, invalid.what()});
    return false;
  }

  Outcome answer(const std::string& key) {
    if (arguments_.command == "info") return read_info(key);
    const Reply reply = server_.read();
    if (reply.kind == Reply::Kind::kEnd) return {Status::kNotFound};
    if (!reply.line.starts_with("VALUE ")) claims_.note(key, reply);
    if (arguments_.command != "get") return client::outcome_of(reply);
    if (reply.kind != Reply::Kind::kValue) client::reject(reply);
    if (!is_bare_) std::cout << listed_form(key) << '\t';
    is_bare_&& ::isatty(STDOUT_FILENO) == 0 ? std::cout << reply.data
                                            : std::cout << escape(reply.data) << '\n';
    if (reply.line.starts_with("VA ")) return {};
    if (const Reply end = server_.read(); end.kind != Reply::Kind::kEnd) client::reject(end);
    return {};
  }

  Outcome read_info(const std::string& key) {
    const Reply first = server_.read();
    if (first.kind != Reply::Kind::kEnd && !first.line.starts_with("ME ")) client::reject(first);
    const std::string me_line{first.line};
    const Reply second = server_.read();
    claims_.note(key, second);
    if (first.kind == Reply::Kind::kEnd || second.kind == Reply::Kind::kEnd)
      return {Status::kNotFound};
    if (second.kind != Reply::Kind::kDone) client::reject(second);
    described_.emplace_back(key, me_line, second.line);
    return {};
  }

  void print_described() {
    for (const ItemInfo& item : std::exchange(described_, {})) {
      if (std::exchange(has_printed_, true) && !arguments_.json) std::cout << '\n';
      std::cout << (arguments_.json ? info_json(item) : info_text(item));
    }
  }

  const Arguments& arguments_;
  const Node& node_ = arguments_.nodes.front();
  const std::int32_t exptime_;
  const bool is_bare_;
  Connection server_{node_.address, node_.timeout, node_.security};
  std::vector<Job> batch_;
  Claims claims_;
  std::vector<ItemInfo> described_;
  ExitStatus status_ = kDone;
  bool is_cut_off_ = false;
  bool has_printed_ = false;
};

}  // namespace

std::string listed_form(std::string_view key) {
  // Spaces at the ends would not survive a line of text.
  std::string text = escape(key);
  if (text.ends_with(' ')) text.replace(text.size() - 1, 1, "\\x20");
  if (text.starts_with(' ')) text.replace(0, 1, "\\x20");
  return text;
}

ExitStatus run_on_items(const Arguments& arguments) {
  const std::string& command = arguments.command;
  if (command == "set" || command == "incr" || command == "decr")
    return status_of(change_one(arguments), arguments.nodes.front(), arguments.key);

  std::vector<std::string> keys = arguments.words;
  std::chrono::seconds ttl{0};
  if (command == "touch") {
    if (keys.empty()) throw std::invalid_argument{"touch needs keys and then a time"};
    ttl = client::parse_ttl(keys.back());
    keys.pop_back();
  }
  if (keys.empty() && ::isatty(STDIN_FILENO) != 0)
    throw std::invalid_argument{command + " needs a key, or a list of them on standard input"};
  if (keys.empty()) keys = {"-"};

  KeyRunner runner{arguments, ttl, keys.size() == 1 && keys.front() != "-"};
  bool has_keys = std::ranges::any_of(keys, [](const std::string& key) { return key != "-"; });
  for (const std::string& key : keys) {
    // Keys such as PHP's hold backslashes, so an argument is first taken as it stands.
    if (key != "-") runner.add(key, client::unescape(key));
    while (key == "-" && !runner.has_failed()) {
      const auto listed = next_listed_key();
      if (!listed) break;
      runner.add(*listed);
      has_keys = true;
    }
  }
  if (!has_keys) complain(kDone, "standard input listed no keys");
  return runner.finish();
}

}  // namespace cuckood::cli
