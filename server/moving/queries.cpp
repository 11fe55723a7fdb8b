#include "server/moving/queries.hpp"

#include <fmt/format.h>

#include "protocol/text/words.hpp"

namespace cuckood::server::moving {
namespace {

using protocol::to_number;

// Far more lines than the most connections that a memcached is given.
constexpr std::size_t kMostEntries = 1'000'000;

std::pair<std::string_view, std::string_view> read_stat(std::string_view line) {
  protocol::Words words{line};
  if (words.next() != "STAT") throw BadReply::of(line);
  const std::string_view name = words.next();
  return {name, words.rest()};
}

class ValueQuery final : public Exchange {
 public:
  ValueQuery(store::Store& store, std::string_view key, std::function<void(std::string_view)> done)
      : Exchange{store}, done_{std::move(done)} {
    request.append(fmt::format("mg {} v u\r\nmn\r\n", key));
  }

  bool take_line(std::string_view line) override {
    if (line == "MN") return done_(value_.substr(0, value_.find('\r'))), true;
    if (line != "EN" && !line.starts_with("VA ")) throw BadReply::of(line);
    return false;
  }
  void take_value(std::string_view bytes) override {
    constexpr std::size_t kMostBytes = 1024;
    value_ += bytes.substr(0, kMostBytes - value_.size());
  }

 private:
  const std::function<void(std::string_view)> done_;
  std::string value_;
};

}  // namespace

std::shared_ptr<Exchange> list_peers(store::Store& store,
                                     std::function<void(std::vector<Peer>)> done) {
  // Each connection has several lines, of which the first has its address.
  auto take = [done = std::move(done), peers = std::vector<Peer>{},
               last = Peer{}](std::string_view line) mutable {
    if (line == "END") return done(std::move(peers)), true;
    const auto [name, value] = read_stat(line);
    const std::string_view field = name.substr(name.find(':') + 1);
    if (field == "addr") last = {fmt::format("{} {}", name.substr(0, name.find(':')), value)};
    if (field == "state") last.is_running = value == "conn_parse_cmd";
    if (field == "state" && (value == "conn_listening" || last.address().starts_with("udp")))
      last = {};
    if (field != "secs_since_last_cmd" || last.name.empty()) return false;
    last.idle_seconds = to_number<std::uint64_t>(value).value_or(0);
    if (peers.size() < kMostEntries) peers.push_back(std::exchange(last, {}));
    return false;
  };
  return std::make_shared<Query>(store, "stats conns\r\n", std::move(take));
}

std::uint64_t Figures::count(std::string_view name) const {
  const auto found = find(name);
  return found == end() ? 0 : to_number<std::uint64_t>(found->second).value_or(0);
}

bool Figures::says(std::string_view name, std::string_view value) const {
  const auto found = find(name);
  return found != end() && found->second == value;
}

std::shared_ptr<Exchange> ask_for_figures(store::Store& store,
                                          std::function<void(const Figures&)> done) {
  auto take = [done = std::move(done), figures = Figures{}](std::string_view line) mutable {
    if (line == "MN") return done(figures), true;
    if (line != "END" && figures.size() < kMostEntries)
      figures.insert(Figures::value_type{read_stat(line)});
    return false;
  };
  return std::make_shared<Query>(store, "stats\r\nstats settings\r\nmn\r\n", std::move(take));
}

std::shared_ptr<Exchange> ask_for_value(store::Store& store, std::string_view key,
                                        std::function<void(std::string_view)> done) {
  return std::make_shared<ValueQuery>(store, key, std::move(done));
}

}  // namespace cuckood::server::moving
