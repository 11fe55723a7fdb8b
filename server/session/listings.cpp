#include "server/session/listings.hpp"

#include <fmt/format.h>

#include "server/report/prefix_survey.hpp"

namespace cuckood::server {
namespace {

class ItemListing final : public Pending {
 public:
  ItemListing(Service& service, const protocol::Command& command, const Rights& rights,
              const Waker& wake)
      : handover_{service.handover},
        rights_{rights},
        scans_{service.store.key_scans(wake)},
        command_{command},
        items_left_{command.amount},
        shows_cas_{service.options.uses_cas} {}

  store::Wait wait(store::Now now) override {
    return is_over() || handover_.has_given_up_keys ? std::nullopt
                                                    : scans_.front()->wait(items_in_step(), now);
  }

  bool step(Turn& turn) override {
    Output& output = turn.output;
    if (state_ == State::kOutrun || state_ == State::kStalled) {
      using enum protocol::Status;
      output.reply(command_, {state_ == State::kOutrun ? kDumpOutrun : kDumpWithoutDisk});
      return false;
    }
    if (is_over()) {
      output.extend_to(protocol::write_listing_end(output.end(), command_));
      return false;
    }
    if (handover_.has_given_up_keys)
      return output.reply(command_, {protocol::Status::kDumpOfOldServer}), false;
    // The keys may have come back since wait() was asked.
    if (wait(turn.now)) return true;
    state_ = scans_.front()->list(items_in_step(), turn.now, [&](auto key, const auto& facts) {
      if (rights_.may_read(key)) write(output, key, facts, turn.now);
    });
    if (state_ == State::kDone) scans_.erase(scans_.begin());
    if (state_ > State::kDone) scans_.clear();
    return true;
  }

 private:
  using State = store::KeyScan::State;

  [[nodiscard]] bool is_over() const { return scans_.empty() || items_left_ == 0; }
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

  const HandoverState& handover_;
  const Rights& rights_;
  std::vector<std::unique_ptr<store::KeyScan>> scans_;
  State state_ = State::kGoingOn;
  const protocol::Command command_;
  std::size_t items_left_;
  const bool shows_cas_;
};

class ConnectionListing final : public Pending {
 public:
  ConnectionListing(Service& service, const protocol::Command& command)
      : clients_{service.clients}, command_{command} {}

  bool step(Turn& turn) override {
    Output& output = turn.output;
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
    write("secs_since_last_cmd", std::to_string(turn.now.seconds_since(client->last_active)));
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

class PrefixListing final : public Pending {
 public:
  PrefixListing(Service& service, const protocol::Command& command, const Rights& rights,
                const Waker& wake)
      : service_{service},
        rights_{rights},
        command_{command},
        under_{command.words},
        listener_{service.survey_ended, wake} {}
  ~PrefixListing() override { end_survey(); }

  store::Wait wait(store::Now /*now*/) override {
    if (survey_ || !unsent_.empty()) return {};
    if (!service_.survey_turns.try_acquire()) return store::kUntilWoken;
    survey_.emplace(service_, rights_, under_);
    return {};
  }

  bool step(Turn& turn) override {
    Output& output = turn.output;
    if (survey_) {
      survey_->step(turn.now);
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
    if (!survey_) return;
    survey_.reset();
    service_.survey_turns.release();
    service_.survey_ended.notify();
  }

  Service& service_;
  const Rights& rights_;
  const protocol::Command command_;
  const std::string under_;
  const store::Signal::Listener listener_;
  std::optional<PrefixSurvey> survey_;
  StatList unsent_;  // Last first.
};

class DetailListing final : public Pending {
 public:
  DetailListing(Service& service, const protocol::Command& command)
      : detail_{service.detail}, command_{command} {}

  bool step(Turn& turn) override {
    Output& output = turn.output;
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

class EventListing final : public Pending {
 public:
  explicit EventListing(std::unique_ptr<Watchers::Watcher> watcher)
      : watcher_{std::move(watcher)} {}

  store::Wait wait(store::Now /*now*/) override {
    return watcher_->must_wait() ? store::kUntilWoken : std::nullopt;
  }
  bool step(Turn& turn) override {
    Output& output = turn.output;
    output.extend_to(std::ranges::copy(watcher_->take(Output::kSpareBytes), output.end()).out);
    return true;
  }
  [[nodiscard]] bool is_endless() const override { return true; }
  [[nodiscard]] bool can_be_packed(bool /*has_memory_to_spare*/) const override {
    return watcher_->must_wait();
  }
  void pack(Luggage& luggage) override {
    luggage.bookmark.is_watching = 1;
    luggage.bookmark.watch_kinds = watcher_->kinds();
  }

 private:
  const std::unique_ptr<Watchers::Watcher> watcher_;
};

}  // namespace

Listing list_prefixes(Service& service, const protocol::Command& command, const Rights& rights,
                      const Waker& wake) {
  return std::make_unique<PrefixListing>(service, command, rights, wake);
}

Listing list_detail(Service& service, const protocol::Command& command) {
  return std::make_unique<DetailListing>(service, command);
}

Listing list_events(std::unique_ptr<Watchers::Watcher> watcher) {
  return std::make_unique<EventListing>(std::move(watcher));
}

Listing list_items(Service& service, const protocol::Command& command, const Rights& rights,
                   const Waker& wake) {
  return std::make_unique<ItemListing>(service, command, rights, wake);
}

Listing list_connections(Service& service, const protocol::Command& command) {
  return std::make_unique<ConnectionListing>(service, command);
}

}  // namespace cuckood::server
