#include "server/session/listings.hpp"

#include <fmt/format.h>

#include "server/report/prefix_survey.hpp"
#include "store/disk_scan.hpp"

namespace cuckood::server {
namespace {

class ItemListing final : public Listing {
 public:
  ItemListing(Service& service, const protocol::Command& command)
      : scan_{service.store.scan()},
        disk_scan_{service.store},
        command_{command},
        items_left_{command.amount},
        shows_cas_{service.options.uses_cas} {}

  bool must_wait(const Waker& wake, store::Now now) override {
    return scan_.done() && items_left_ != 0 && disk_scan_.must_wait(items_in_step(), wake, now);
  }

  bool step(Output& output, store::Now now) override {
    if (scan_.was_outrun() || disk_scan_.has_stalled()) {
      using enum protocol::Status;
      output.reply(command_, {scan_.was_outrun() ? kDumpOutrun : kDumpWithoutDisk});
      return false;
    }
    if ((scan_.done() && disk_scan_.done()) || items_left_ == 0) {
      output.extend_to(protocol::write_listing_end(output.end(), command_));
      return false;
    }
    if (scan_.done()) {
      for (const auto& [key, facts] : disk_scan_.take(now)) write(output, key, facts, now);
    } else {
      scan_.step(items_in_step(), now,
                 [&](store::ItemView item) { write(output, item.key(), item.facts(), now); });
    }
    return true;
  }

 private:
  [[nodiscard]] std::size_t items_in_step() const {
    return std::min(Output::kSpareBytes / protocol::kMaxListingLineBytes, items_left_);
  }

  void write(Output& output, std::string_view key, const store::ItemFacts& item, store::Now now) {
    const auto left = item.expiry.seconds_left(now);
    const protocol::DumpedItem line{
        .key = key,
        .value_size = item.value_size,
        .total_size = item.total_size,
        .expires_at = left ? std::optional{now.unix_seconds + *left} : std::nullopt,
        .accessed_at = now.unix_seconds - now.seconds_since(item.accessed_at),
        .cas = shows_cas_ ? item.cas : 0,
        .flags = item.flags,
        .was_fetched = item.fetched};
    output.extend_to(protocol::write_dumped_item(output.end(), command_.mode, line));
    --items_left_;
  }

  store::Scan scan_;
  store::DiskScan disk_scan_;
  const protocol::Command command_;
  std::size_t items_left_;
  const bool shows_cas_;
};

class ConnectionListing final : public Listing {
 public:
  ConnectionListing(Service& service, const protocol::Command& command)
      : clients_{service.clients}, command_{command} {}

  bool step(Output& output, store::Now now) override {
    const auto client = clients_.next_after(last_socket_);
    if (!client) {
      output.extend_to(protocol::write_listing_end(output.end(), command_));
      return false;
    }
    last_socket_ = client->socket;
    const auto write = [&](std::string_view name, std::string_view value) {
      const std::string label = fmt::format("{}:{}", client->socket, name);
      output.extend_to(protocol::write_stat(output.end(), command_, label, value));
    };
    // memcached's names for the same states, in the order of Activity.
    constexpr std::array kStates{"conn_waiting", "conn_nread", "conn_mwrite", "conn_listening"};
    write("addr", client->address);
    if (!client->listen_address.empty()) write("listen_addr", client->listen_address);
    write("state", kStates[static_cast<std::size_t>(client->activity)]);
    write("secs_since_last_cmd", std::to_string(now.seconds_since(client->last_active)));
    if (client->listen_address.empty()) return true;
    write("requests", std::to_string(client->traffic.requests));
    write("bytes_read", std::to_string(client->traffic.bytes_read));
    write("bytes_written", std::to_string(client->traffic.bytes_written));
    if (!client->user.empty()) write("user", protocol::escaped_key(client->user));
    return true;
  }

 private:
  const Clients& clients_;
  const protocol::Command command_;
  int last_socket_ = -1;
};

class PrefixListing final : public Listing {
 public:
  PrefixListing(Service& service, const protocol::Command& command)
      : service_{service}, command_{command}, under_{command.words} {}
  ~PrefixListing() override { end_survey(); }

  // A session that waits is woken several times a second anyway.
  bool must_wait(const Waker& /*wake*/, store::Now /*now*/) override {
    if (survey_ || !unsent_.empty()) return false;
    if (service_.survey_turns.try_acquire()) survey_.emplace(service_, under_);
    return !survey_;
  }

  bool step(Output& output, store::Now now) override {
    if (survey_) {
      survey_->step(now);
      if (!survey_->done()) return true;
      unsent_ = survey_->report();
      std::ranges::reverse(unsent_);
      end_survey();
    }
    const Stat& stat = unsent_.back();
    output.extend_to(protocol::write_stat(output.end(), command_, stat.name, stat.value_text()));
    unsent_.pop_back();
    if (unsent_.empty()) output.extend_to(protocol::write_listing_end(output.end(), command_));
    return !unsent_.empty();
  }

 private:
  void end_survey() {
    if (survey_) service_.survey_turns.release();
    survey_.reset();
  }

  Service& service_;
  const protocol::Command command_;
  const std::string under_;
  std::optional<PrefixSurvey> survey_;
  StatList unsent_;  // Last first.
};

class DetailListing final : public Listing {
 public:
  DetailListing(Service& service, const protocol::Command& command)
      : detail_{service.detail}, command_{command} {}

  bool step(Output& output, store::Now /*now*/) override {
    std::string lines;
    while (lines.size() < Output::kSpareBytes / 2) {
      const auto counts = detail_.next(place_);
      if (!counts) break;
      lines += fmt::format("PREFIX {} get {} hit {} set {} del {}\r\n",
                           protocol::escaped_key(*place_.prefix), counts->gets, counts->hits,
                           counts->sets, counts->deletes);
    }
    output.extend_to(lines.empty() ? protocol::write_listing_end(output.end(), command_)
                                   : protocol::write_detail(output.end(), command_, lines));
    return !lines.empty();
  }

 private:
  const Detail& detail_;
  const protocol::Command command_;
  Detail::Place place_;
};

class EventListing final : public Listing {
 public:
  explicit EventListing(std::unique_ptr<Watchers::Watcher> watcher)
      : watcher_{std::move(watcher)} {}

  bool must_wait(const Waker& /*wake*/, store::Now /*now*/) override {
    return watcher_->must_wait();
  }
  bool step(Output& output, store::Now /*now*/) override {
    output.extend_to(std::ranges::copy(watcher_->take(Output::kSpareBytes), output.end()).out);
    return true;
  }
  [[nodiscard]] bool is_endless() const override { return true; }

 private:
  const std::unique_ptr<Watchers::Watcher> watcher_;
};

class AwaitedDeletion final : public Listing {
 public:
  AwaitedDeletion(Service& service, const protocol::Command& command, const Waker& wake)
      : deleter_{service.store.prefix_deleter()},
        ticket_{deleter_.start(command.key, wake)},
        command_{command},
        prefix_{command.key} {}

  bool must_wait(const Waker& wake, store::Now /*now*/) override {
    if (!ticket_) ticket_ = deleter_.start(prefix_, wake);
    return !ticket_ || !ticket_->is_done();
  }
  bool step(Output& output, store::Now /*now*/) override {
    output.reply(command_, {});
    return false;
  }

  [[nodiscard]] bool is_a_quiet_deletion_under_way() const override {
    return ticket_ && command_.quiet;
  }

 private:
  store::PrefixDeleter& deleter_;
  std::unique_ptr<store::PrefixDeleter::Ticket> ticket_;
  const protocol::Command command_;
  const std::string prefix_;
};

}  // namespace

std::unique_ptr<Listing> list_prefixes(Service& service, const protocol::Command& command) {
  return std::make_unique<PrefixListing>(service, command);
}

std::unique_ptr<Listing> list_detail(Service& service, const protocol::Command& command) {
  return std::make_unique<DetailListing>(service, command);
}

std::unique_ptr<Listing> list_events(std::unique_ptr<Watchers::Watcher> watcher) {
  return std::make_unique<EventListing>(std::move(watcher));
}

std::unique_ptr<Listing> delete_by_prefix(Service& service, const protocol::Command& command,
                                          const Waker& wake) {
  return std::make_unique<AwaitedDeletion>(service, command, wake);
}

std::unique_ptr<Listing> list_items(Service& service, const protocol::Command& command) {
  return std::make_unique<ItemListing>(service, command);
}

std::unique_ptr<Listing> list_connections(Service& service, const protocol::Command& command) {
  return std::make_unique<ConnectionListing>(service, command);
}

}  // namespace cuckood::server
