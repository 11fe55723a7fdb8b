#include "client/cli/copy_side.hpp"

#include <fmt/format.h>

#include <cmath>
#include <thread>

#include "client/cli/claims.hpp"
#include "client/cli/meta.hpp"

namespace cuckood::cli {
namespace {

double growth(const Statistics& before, const Statistics& after,
              std::initializer_list<const char*> names) {
  double sum = 0;
  for (const char* name : names) {
    const double from = figure(before, name).value_or(0);
    const double to = figure(after, name).value_or(0);
    sum += to < from ? to : to - from;  // `stats reset` came between.
  }
  return sum;
}

}  // namespace

CopySide::CopySide(const Node& node, std::string_view role)
    : name_{fmt::format("the {} {}", role, client::escape(node.address))},
      server_{node.address, node.timeout, node.security} {}

template <class Exchange>
auto CopySide::named(Exchange exchange) try {
  server_.restart_timeout();
  return exchange();
} catch (const client::Failure& failure) {
  throw client::Failure{failure.status, name_ + ": " + failure.what()};
}

Statistics CopySide::stats(std::string_view group) {
  return named([&] { return server_.stats(group); });
}

void CopySide::connect() {
  settings_ = stats("settings");
  largest_item_bytes_ = figure(settings_, "item_size_max").value_or(HUGE_VAL);
  first_ = latest_ = stats();
  if (first_.contains("extstore_bytes_buffered"))
    write_buffer_bytes_ = figure(settings_, "ext_wbuf_size");
}

client::Reply CopySide::read() {
  return named([&] { return server_.read(); });
}

void CopySide::list(std::string_view prefix, const std::function<bool(Listed)>& visit) {
  clock_lead_ = static_cast<std::int64_t>(figure(stats(), "time").value_or(0)) - std::time(nullptr);
  const auto take = [&](std::string_view line) {
    std::string key = client::percent_decode(client::field_of(line, "key="));
    return !key.starts_with(prefix) ||
           visit({std::move(key), number_in<std::uint64_t>(line, "cas="),
                  number_in<std::int64_t>(line, "exp="), number_in<std::uint32_t>(line, "size=")});
  };
  named([&] { dump_.run(take, std::chrono::minutes{2}); });
}

void CopySide::peek(std::span<const std::string_view> keys,
                    const std::function<void(std::size_t, const client::Reply&)>& visit) {
  for (const std::string_view key : keys) {
    const auto [word, base64] = client::MetaKey{key};
    queue("mg ", word, base64, " v f t c u");
  }
  named([&] {
    Claims claims;
    for (std::size_t index = 0; index < keys.size(); ++index) {
      server_.restart_timeout();
      const client::Reply reply = server_.read();
      claims.note(keys[index], reply);
      visit(index, reply);
    }
    claims.give_back(server_);
  });
}

std::size_t CopySide::await_room() {
  for (const auto give_up_at = client::Clock::now() + server_.timeout(); write_buffer_bytes_;) {
    if (figure(stats(), "extstore_bytes_buffered") <= *write_buffer_bytes_ / 2)
      return static_cast<std::size_t>(*write_buffer_bytes_ / 4) + 1;
    if (client::Clock::now() > give_up_at) write_buffer_bytes_.reset();
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
  }
  return SIZE_MAX;
}

bool CopySide::were_misses_real() {
  const Statistics before = std::exchange(latest_, stats());
  return growth(before, latest_, {"get_aborted_extstore", "get_oom_extstore"}) == 0;
}

double CopySide::growth_of(std::initializer_list<const char*> names) {
  return growth(first_, stats(), names);
}

bool CopySide::has_setting(const std::string& name, std::string_view value) const {
  const auto found = settings_.find(name);
  return found != settings_.end() && found->second == value;
}

}  // namespace cuckood::cli
