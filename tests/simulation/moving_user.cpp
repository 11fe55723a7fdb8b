#include "tests/simulation/moving_user.hpp"

namespace cuckood::simulation {

using Kind = Request::Kind;

std::string MovingUser::key_of(std::size_t number) const { return fmt::format("k%:{}", number); }

void MovingUser::leave_memcached() {
  if (std::exchange(is_at_memcached_, false)) --site_.memcached.local_clients;
}

void MovingUser::choose_address() {
  leave_memcached();
  if (link_) link_->has_input_ended = true;
  is_binary_ = world_.one_in(3);
  is_at_memcached_ = site_.may_use_memcached && world_.one_in(4);
  site_.memcached.local_clients += is_at_memcached_ ? 1 : 0;
  link_ = is_at_memcached_ ? nullptr : site_.connect();
}

void MovingUser::ask(Kind kind, const std::string& key) {
  Asked asked{
      {.kind = kind,
       .dialect = is_binary_ ? Dialect::kBinary : world_.pick({Dialect::kClassic, Dialect::kMeta}),
       .key = key},
      site_.history.now()};
  Request& request = asked.request;
  if (kind == Kind::kSet || kind == Kind::kCas) {
    request.value = fmt::format("{}:", asked.began_at);
    request.value.resize(12 + world_.below(world_.one_in(40) ? 150'000 : 300), 'v');
    asked.writes = {&site_.history.begin(key, number_, request.value)};
  }
  if (kind == Kind::kCas) std::tie(request.number, asked.value_of_token) = tokens_.at(key);
  if (kind == Kind::kDelete) asked.writes = {&site_.history.begin(key, number_, std::nullopt)};
  for (std::size_t each = 0; each < site_.keys && kind == Kind::kFlush; ++each)
    asked.writes.push_back(&site_.history.begin(key_of(each), number_, std::nullopt));
  if (kind == Kind::kGet && request.dialect == Dialect::kClassic) {
    request.kind = Kind::kGetMany;
    request.more_keys = {key};
    for (std::size_t more = world_.one_in(4) ? world_.some(20) : 0; more != 0; --more) {
      if (std::string other = key_of(world_.below(site_.keys));
          std::ranges::count(request.more_keys, other) == 0)
        request.more_keys.push_back(std::move(other));
    }
  }
  unsent_ += encode(request);
  asked_.push_back(std::move(asked));
}

void MovingUser::ask_something() {
  const std::size_t number = world_.below(1 + world_.below(site_.keys));
  const std::string key = key_of(number);
  if (world_.one_in(3000)) return ask(Kind::kFlush, "");
  if (number % site_.users != number_) return ask(Kind::kGet, key);
  const Kind kind = world_.pick({Kind::kGet, Kind::kSet, Kind::kSet, Kind::kDelete, Kind::kCas});
  ask(kind == Kind::kCas && !tokens_.contains(key) ? Kind::kGet : kind, key);
}

void MovingUser::write_own_keys() {
  for (std::size_t number = number_; number < site_.keys; number += site_.users)
    ask(Kind::kSet, key_of(number));
  replies_ = site_.memcached.converse(std::exchange(unsent_, {}));
  judge_replies();
}

void MovingUser::read_all_keys() {
  choose_address();
  for (std::size_t number = 0; number < site_.keys; ++number) ask(Kind::kGet, key_of(number));
}

bool MovingUser::act() {
  if (link_ && link_->is_closed()) {
    require(site_.excuses_trouble || asked_.empty(), "a client was cut off");
    link_.reset(), asked_.clear(), unsent_ = replies_ = "";
  }
  if (!world_.is_calm && asked_.empty()) {
    if ((!link_ && !is_at_memcached_) || world_.one_in(is_at_memcached_ ? 10 : 60))
      choose_address();
    if (!link_ && !is_at_memcached_) return false;
    for (std::size_t more = world_.some(12); more != 0; --more) ask_something();
  }
  const bool has_acted = exchange_bytes();
  judge_replies();
  return has_acted;
}

bool MovingUser::exchange_bytes() {
  if (is_at_memcached_ && !unsent_.empty() && !site_.memcached.is_stalled)
    return replies_ += site_.memcached.converse(std::exchange(unsent_, {})), true;
  if (!link_) return false;
  const std::size_t sent = world_.perhaps_fewer(std::min<std::size_t>(unsent_.size(), 100'000));
  link_->requests.append(unsent_, 0, sent);
  unsent_.erase(0, sent);
  const std::size_t read = world_.perhaps_fewer(link_->undelivered_bytes);
  link_->undelivered_bytes -= read;
  replies_ += std::exchange(link_->unjudged, {});
  return sent + read != 0;
}

void MovingUser::judge_replies() {
  while (!replies_.empty()) {
    require(!asked_.empty(), "nothing asked for {:?}", replies_.substr(0, 80));
    Asked& asked = asked_.front();
    std::string_view bytes = replies_;
    const std::optional<Reply> reply = decode(asked.request, bytes);
    const std::size_t size = reply && reply->has_value ? *reply->size + (is_binary_ ? 0 : 2) : 0;
    if (!reply || bytes.size() < size) return;
    const std::string value{bytes.substr(0, reply->has_value ? *reply->size : 0)};
    replies_.erase(0, replies_.size() - bytes.size() + size);
    ++world_.seen["replies judged in a move"];

    std::vector<std::string>& keys = asked.request.more_keys;
    const std::string& key = keys.empty() ? asked.request.key : reply->key;
    if (reply->has_value) tokens_[key] = {reply->cas.value_or(0), value};
    if (reply->kind == Reply::Kind::kRefused) {
      require(site_.excuses_trouble, "a request was refused");
      ++world_.seen["requests that memcached did not answer"];
    } else if (!asked.writes.empty()) {
      judge_write(asked, *reply);
    } else if (asked.request.kind == Kind::kGet) {
      judge_read(asked, key, reply->has_value ? std::optional{value} : std::nullopt);
    } else {
      const auto answered = std::ranges::find(keys, key);
      for (const std::string& missed : std::span{keys.begin(), answered})
        judge_read(asked, missed, {});
      require(reply->has_value == (answered != keys.end()), "a get is answered with {:?}", key);
      if (reply->has_value) {
        judge_read(asked, key, value);
        keys.erase(keys.begin(), answered + 1);
        continue;
      }
    }
    asked_.pop_front();
  }
}

void MovingUser::judge_read(const Asked& asked, const std::string& key,
                            std::optional<std::string_view> value) {
  const auto explains = [&](const History::Write* write) {
    return write->value == value || (!value && write->may_be_forgotten);
  };
  require(
      (!value && site_.excuses_trouble) ||
          std::ranges::any_of(site_.history.candidates(key, {number_, asked.began_at}), explains),
      "{} is {}", key, value ? "stale" : "lost");
}

void MovingUser::judge_write(const Asked& asked, const Reply& reply) {
  const Request& request = asked.request;
  const bool is_ok = reply.kind == Reply::Kind::kOk;
  if (reply.kind == Reply::Kind::kNoMemory) return;
  if (reply.kind == Reply::Kind::kNotFound) judge_read(asked, request.key, {});
  if (request.kind == Kind::kCas && is_ok) {
    ++world_.seen["tokens that matched in a move"];
    judge_read(asked, request.key, asked.value_of_token);
  } else if (reply.kind == Reply::Kind::kExists) {
    const auto is_another = [&](auto* write) { return write->value != asked.value_of_token; };
    require(std::ranges::any_of(site_.history.candidates(request.key, {number_, asked.began_at}),
                                is_another),
            "{} refused its own CAS", request.key);
  }
  for (History::Write* write : asked.writes) {
    write->ended_at = site_.history.now();
    write->has_failed = !is_ok && request.kind == Kind::kCas;
  }
}

}  // namespace cuckood::simulation
