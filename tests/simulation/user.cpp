#include "tests/simulation/user.hpp"

#include "tests/store/fixture.hpp"

namespace cuckood::simulation {

void User::connect() {
  link_ = node_.connect();
  if (!link_) return;
  is_binary_ = world_.one_in(4);
  asked_.clear();
  unsent_ = value_due_ = "";
  if (!node_.needs_login()) return;
  const Dialect dialect = is_binary_ ? Dialect::kBinary : Dialect::kClassic;
  is_tenant_ = node_.has_tenants() && world_.one_in(2);
  Request login{.kind = Request::Kind::kLogin,
                .dialect = dialect,
                .key = is_tenant_ ? "tenant" : "admin",
                .value = "guess"};
  if (world_.one_in(2)) ask(login);
  login.value = "secret";
  ask(login);
}

void User::ask(Request request) {
  unsent_ += encode(request);
  request.began_at = node_.model.changes();
  // In the classic dialect, a miss is a list with nothing in it.
  if (request.dialect == Dialect::kClassic &&
      (request.kind == Request::Kind::kGet || request.kind == Request::Kind::kGetAndTouch)) {
    request.more_keys = {request.key};
  }
  asked_.push_back(std::move(request));
}

std::string User::some_key() {
  const std::size_t number = world_.below(1 + world_.below(habits_.keys));
  return fmt::format("{:c}:{}{}", 'a' + number % 8, number,
                     std::string(number % 97 == 1 ? 230 : 0, '.'));
}

// Most shrink, by a dictionary that goes out of date now and then.
std::string User::some_value() {
  const std::size_t size = world_.one_in(habits_.one_large_in)
                               ? world_.below(world_.pick({40'000, 200'000}))
                           : world_.one_in(4) ? 40  // To be overwritten in place.
                                              : world_.below(1200);
  const std::uint64_t version = world_.random.next();
  return version % 8 == 0 || size > 100'000 ? store::value_for(version, size)
                                            : store::record_for(version, size, world_.tick / 64);
}

Request User::some_request() {
  using enum Request::Kind;
  Request request{.dialect = is_binary_ ? Dialect::kBinary
                                        : world_.pick({Dialect::kClassic, Dialect::kMeta})};
  const auto pick = [&](std::initializer_list<Request::Kind> kinds) {
    do {
      request.kind = world_.pick(kinds);
    } while (is_binary_ && request.kind >= kPeek);
  };
  pick({kSet, kSet, kSet, kSet, kSet,         kSet,   kAdd,    kReplace,   kAppend, kPrepend, kCas,
        kGet, kGet, kGet, kGet, kGetAndTouch, kTouch, kDelete, kIncrement, kPeek,   kGetMany});
  if (world_.one_in(300)) pick({kGet, kDeletePrefix, kDeletePrefix, kDump, kSurvey});
  if (world_.one_in(is_tenant_ ? 1000 : 8000)) pick({kFlush, is_tenant_ ? kFlush : kSetLimit});

  const Request::Kind kind = request.kind;
  const bool is_counter = kind == kIncrement || (kind == kSet && world_.one_in(20));
  if (kind != kFlush) request.key = is_counter ? fmt::format("n:{}", world_.below(40)) : some_key();
  if (kind == kDeletePrefix && !may_reach(request.key)) request.key = "a:";
  if (kind <= kCas)
    request.value = is_counter ? std::to_string(world_.some(1 << 30)) : some_value();
  request.flags = world_.one_in(2) ? static_cast<std::uint32_t>(world_.random.next()) : 0;
  request.seconds = world_.one_in(4) ? static_cast<std::uint32_t>(world_.some(30)) : 0;
  if (kind == kFlush && is_tenant_) request.seconds = 0;
  request.number = kind == kCas ? std::max<std::uint64_t>(node_.model.last_cas(request.key), 1)
                   : kind == kSetLimit ? 8 + world_.below(4)
                                       : world_.some(1000);
  if (kind == kDeletePrefix) request.key.resize(std::min(request.key.size(), 2 + world_.below(3)));
  for (std::size_t tries = kind == kGetMany ? world_.some(60) : 0; tries != 0; --tries) {
    if (std::string key = some_key(); std::ranges::count(request.more_keys, key) == 0)
      request.more_keys.push_back(std::move(key));
  }
  return request;
}

bool User::act() {
  if (link_ && link_->is_closed()) link_.reset(), asked_.clear();
  if (!world_.is_calm) {
    if (world_.tick < asleep_until_) return false;
    if (!link_) connect();
    if (!link_) return false;
    if (world_.one_in(2000))
      asleep_until_ = world_.tick + static_cast<store::Tick>(world_.some(20));
    // Its replies are still judged, since commands that have arrived may yet be run.
    if (world_.one_in(2000)) link_->is_reset = true;
    for (std::size_t more = asked_.size() < 4 ? world_.some(40) : 0; more != 0; --more)
      ask(some_request());
  }
  if (!link_ || link_->is_reset) return false;
  constexpr std::size_t kReceiveBufferBytes = 128 * 1024;
  const auto part_of = [&](std::size_t all) {
    return all != 0 && world_.one_in(4) ? world_.some(all) : all;
  };
  const std::size_t sent =
      part_of(std::min(unsent_.size(), kReceiveBufferBytes - link_->requests.size()));
  link_->requests.append(unsent_, 0, sent);
  unsent_.erase(0, sent);
  const std::size_t read = part_of(link_->undelivered_bytes);
  link_->undelivered_bytes -= read;
  return sent + read != 0;
}

void User::judge_replies() {
  if (!link_) return;
  std::string_view bytes = link_->unjudged;
  while (!bytes.empty()) {
    if (!value_due_.empty()) {
      const std::size_t size = std::min(bytes.size(), value_due_.size());
      require(bytes.starts_with({value_due_.data(), size}), "a value is old or torn");
      bytes.remove_prefix(size);
      value_due_.erase(0, size);
      continue;
    }
    require(!asked_.empty(), "nothing asked for {:?}", bytes.substr(0, 80));
    const std::optional<Reply> reply = decode(asked_.front(), bytes);
    if (!reply) break;
    if (judge(asked_.front(), *reply)) asked_.pop_front();
    if (reply->has_value && !is_binary_) value_due_ += "\r\n";
  }
  link_->unjudged = std::string{bytes};

  const bool has_begun_flushing = std::exchange(link_->has_begun_flushing, false) && is_tenant_;
  if (std::exchange(link_->has_begun_deleting, false) || has_begun_flushing) {
    store::KeySet keys = is_tenant_ ? Tenancy::kTenantsKeys : store::KeySet{};
    keys.prefix = asked_.front().key;
    node_.model.begin_deleting(keys);
    deleting_since_ = node_.model.changes();
  }
}

bool User::judge(Request& request, const Reply& reply) {
  using enum Request::Kind;
  if (request.kind == kGetMany || !request.more_keys.empty() || reply.kind == Reply::Kind::kEnd)
    return request.kind == kSurvey || judge_keys(request, reply);
  if (request.kind < kFlush || request.kind == kPeek) {
    const bool is_refused = reply.kind == Reply::Kind::kRefused;
    const bool is_hidden =
        reply.kind == Reply::Kind::kNotFound && (request.kind == kGet || request.kind == kPeek);
    require(may_reach(request.key) ? !is_refused : is_refused || is_hidden,
            "the rights to {} are wrong", request.key);
    if (!may_reach(request.key)) return ++world_.seen["commands denied"], true;
  }
  switch (request.kind == kFlush && is_tenant_ ? kDeletePrefix : request.kind) {
    case kLogin:
      require((reply.kind == Reply::Kind::kOk) == (request.value == "secret"),
              "a login went wrong");
      ++world_.seen["logins"];
      return true;
    case kDeletePrefix:
      require(reply.kind == Reply::Kind::kOk, "a prefix was not deleted");
      ++world_.seen[request.kind == kFlush ? "tenants flushed" : "prefixes deleted"];
      node_.model.finish_deleting(deleting_since_);
      return true;
    case kDump:
      return judge_dump(request, reply);
    case kSurvey:
      return false;
    case kSetLimit:
      return true;
    default:
      value_due_ = node_.model.judge(request, reply);
      return true;
  }
}

bool User::judge_keys(Request& request, const Reply& reply) {
  std::vector<std::string>& keys = request.more_keys;
  const auto answered = std::ranges::find(keys, reply.key);
  for (const std::string& key : std::span{keys.begin(), answered}) {
    if (may_reach(key)) node_.model.judge_absence(key, request.began_at);
  }
  if (reply.kind == Reply::Kind::kEnd) return true;
  require(answered != keys.end() && may_reach(reply.key), "a get is answered with {:?}", reply.key);
  keys.erase(keys.begin(), answered + 1);
  value_due_ = node_.model.judge(request, reply);
  return false;
}

bool User::judge_dump(Request& request, const Reply& reply) {
  if (reply.kind == Reply::Kind::kOk) {
    const std::vector<std::string> keys = node_.model.keys();
    unlisted_ = {keys.begin(), keys.end()};
    std::erase_if(unlisted_, [this](const std::string& key) { return !may_reach(key); });
  } else if (reply.kind == Reply::Kind::kItem) {
    require(may_reach(reply.key), "{} is listed for another tenant", reply.key);
    node_.model.judge_listed(reply.key, request.began_at);
    unlisted_.erase(reply.key);
  } else if (reply.kind == Reply::Kind::kNotFound) {
    ++world_.seen["whole dumps"];
    for (const std::string& key : unlisted_) node_.model.judge_absence(key, request.began_at);
  }
  return reply.kind != Reply::Kind::kOk && reply.kind != Reply::Kind::kItem;
}

}  // namespace cuckood::simulation
