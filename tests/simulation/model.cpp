#include "tests/simulation/model.hpp"

#include <algorithm>
#include <utility>

namespace cuckood::simulation {

Model::Key& Model::find(const std::string& name) {
  if (world_.tick >= flush_at_) clear();
  Key& key = keys_[name];
  if (key.item && key.item->expires_at <= world_.tick - std::min(world_.tick, 2U)) erase(key);
  return key;
}

store::Tick Model::after(std::uint32_t seconds) const {
  return seconds == 0 ? store::kNeverTick : world_.tick + seconds * store::kTicksPerSecond;
}

void Model::write(Key& key, std::string value, std::uint32_t flags, store::Tick expires_at) {
  key.changed_at = ++changes_;
  key.item = {std::move(value), flags, expires_at, changes_};
}

void Model::erase(Key& key) {
  if (key.item) key.changed_at = ++changes_;
  key.item.reset();
}

void Model::clear() {
  flush_at_ = store::kNeverTick;
  for (auto& [name, key] : keys_) erase(key);
}

void Model::doubt_items() {
  for (auto& [name, key] : keys_) {
    if (key.item) key.item->may_have_gone = true;
  }
}

void Model::doubt_everything() {
  for (auto& [name, key] : keys_) {
    key.last_cas = 0;
    if (key.item) key.item->may_have_gone = true, key.item->cas.reset();
  }
}

std::vector<std::string> Model::keys() const {
  std::vector<std::string> names;
  for (const auto& [name, key] : keys_) {
    if (key.item) names.push_back(name);
  }
  return names;
}

void Model::finish_deleting(std::uint64_t begun_at) {
  const auto deletion = deletions_.extract(begun_at);
  if (!deletion) return;
  for (auto& [name, key] : keys_) {
    if (!deletion.mapped().contains(name)) continue;
    if (key.item && key.item->written_at < begun_at) erase(key);
    if (key.item) key.item->may_have_gone = true;
  }
}

void Model::finish_all_deleting() {
  while (!deletions_.empty()) finish_deleting(deletions_.begin()->first);
}

void Model::note_missing(const std::string& name, Key& key) {
  if (!key.item || std::exchange(key.item->may_have_gone, true) || excuses_losses) return;
  const auto covers = [&](const auto& deletion) { return deletion.second.contains(name); };
  if (key.item->expires_at > world_.tick && std::ranges::none_of(deletions_, covers)) ++items_lost;
}

void Model::judge_absence(const std::string& name, std::uint64_t since) {
  if (Key& key = find(name); key.changed_at <= since) note_missing(name, key);
}

void Model::judge_listed(const std::string& name, std::uint64_t since) {
  const Key& key = find(name);
  require(key.item || key.changed_at > since, "{} is listed, though it had gone", name);
}

void Model::judge_facts(const std::string& name, const Reply& reply, Key& key) {
  Item& item = *key.item;
  require(!reply.flags || reply.flags == item.flags, "{} has the wrong flags", name);
  require(!reply.size || reply.size == item.value.size(), "{} has the wrong size", name);
  if (!reply.cas) return;
  require(item.cas ? item.cas == reply.cas : *reply.cas > key.last_cas, "{} has a wrong CAS", name);
  item.cas = key.last_cas = *reply.cas;
}

void Model::judge_store(const Request& request, const Reply& reply, Key& key) {
  using enum Request::Kind;
  const Request::Kind kind = request.kind;
  const std::string& name = request.key;
  const bool joins = kind == kAppend || kind == kPrepend;
  if (reply.kind == Reply::Kind::kNoMemory) {
    ++world_.seen["writes refused for lack of memory"];
    if (kind == kSet) erase(key);
  } else if (reply.kind == Reply::Kind::kOk) {
    if (kind == kAdd) note_missing(name, key);
    require(key.item || kind == kSet || kind == kAdd, "{} came back for a write", name);
    if (kind == kCas) judge_facts(name, {.cas = request.number}, key);
    if (!joins) return write(key, request.value, request.flags, after(request.seconds));
    const Item& old = *key.item;
    write(key, kind == kAppend ? old.value + request.value : request.value + old.value, old.flags,
          old.expires_at);
  } else if (kind == kAdd) {
    unfounded_refusals += key.item ? 0 : 1;
  } else if (kind == kCas && reply.kind == Reply::Kind::kExists) {
    require(key.item && key.item->cas != request.number, "{} refused its own CAS", name);
  } else if (!joins || !key.item ||
             key.item->value.size() + request.value.size() <= largest_value_bytes) {
    require(kind != kSet, "a set of {} failed", name);
    note_missing(name, key);
    erase(key);
  }
}

std::string Model::judge(const Request& request, const Reply& reply) {
  using enum Request::Kind;
  const Request::Kind kind = request.kind;
  const std::string& name = reply.key.empty() ? request.key : reply.key;
  Key& key = find(name);
  const bool is_ok = reply.kind == Reply::Kind::kOk;
  ++world_.seen["replies judged"];
  if (kind == kFlush) {
    require(is_ok, "a flush failed");
    request.seconds == 0 ? clear() : void(flush_at_ = after(request.seconds));
    return {};
  }
  if (kind <= kCas) {
    judge_store(request, reply, key);
    if (is_ok) judge_facts(name, reply, key);
    return {};
  }
  if (reply.kind == Reply::Kind::kNoMemory && kind == kIncrement) return {};
  if (!is_ok) {
    require(reply.kind == Reply::Kind::kNotFound, "a command on {} failed", name);
    note_missing(name, key);
    // A read may miss only because the disk is late, and the item be there afterwards.
    if (kind != kGet && kind != kPeek) erase(key);
    return {};
  }

  require(key.item.has_value(), "{} came back", name);
  ++world_.seen["hits"];
  if (kind == kDelete) return erase(key), "";
  if (kind == kIncrement) {
    const std::uint64_t sum = std::stoull(key.item->value) + request.number;
    require(!reply.number || reply.number == sum, "{} has the wrong number", name);
    write(key, std::to_string(sum), key.item->flags, key.item->expires_at);
  }
  if (kind == kTouch || kind == kGetAndTouch) {
    key.item->expires_at = after(request.seconds);
    key.changed_at = ++changes_;  // An item on disk is written again, so a dump may miss it.
  }
  judge_facts(name, reply, key);
  return reply.has_value ? key.item->value : "";
}

}  // namespace cuckood::simulation
