#include "store/eviction/simulator.hpp"

#include <algorithm>

#include "store/base/prefetch.hpp"
#include "store/eviction/sampler.hpp"

namespace cuckood::store {
namespace {

// The store also plans for a page at a time.
constexpr double kSharePerPlan = 1.0 / 256;
constexpr double kStampsPerCache = 1 << 22;

std::uint32_t ghost_fingerprint(Hash hash) { return static_cast<std::uint32_t>(hash >> 32 | 1); }

}  // namespace

Simulator::Simulator(const Settings& settings)
    : settings_{settings}, buckets_(settings.buckets, kNone) {
  if (!placer_.adapts()) return;
  const double part = settings.cache_bytes / std::max(settings.cache_bytes, settings.sampled_bytes);
  appraiser_.emplace(settings.cache_bytes, Sampler::kItemsThatFit * part);
}

void Simulator::resize(double cache_bytes, double sampled_bytes) {
  settings_.cache_bytes = cache_bytes;
  settings_.sampled_bytes = sampled_bytes;
  if (appraiser_) appraiser_->usage.resize(cache_bytes);
}

float Simulator::share_of(std::size_t bytes) const {
  const double items = Sampler::items_behind(bytes, settings_.sampled_bytes);
  return static_cast<float>(items * static_cast<double>(bytes) / settings_.cache_bytes);
}

std::size_t Simulator::play(Event event) {
  using enum Event::Kind;
  has_seen_expiry_ |= !event.expiry.is_never();
  Id id = link_to(event.hash);
  const std::uint32_t found = id == kNone ? 0 : nodes_[id].bytes;
  event.is_new_item = found == 0;
  if (found == 0) {
    if (event.kind == kRead || event.kind == kRefill || event.kind == kBlindWrite) id = add(event);
  } else if (event.is_read()) {
    if (nodes_[id].reads < Placement::kMostReads) ++nodes_[id].reads;
    event.kind = kRead;
  } else if (event.kind == kBlindWrite) {
    rewrite(id, event);
  } else if (event.kind == kTouch) {
    nodes_[id].expiry = event.expiry;
  } else if (event.kind != kErase) {
    return found;
  }
  if (appraiser_) appraise(event, id);
  if (event.kind == kErase && found != 0) erase(id);
  make_room();
  return found;
}

void Simulator::appraise(Event event, Id id) {
  event.at = now_;
  event.bytes = 0;
  if (id != kNone) {
    event.bytes = nodes_[id].bytes;
    event.expiry = nodes_[id].expiry;
    event.place = nodes_[id].place();
    if (!Sampler::would_pick(event.hash, event.bytes, settings_.cache_bytes)) return;
  }
  appraiser_->usage.note(event);
}

void Simulator::prefetch(std::span<const Event> events) const {
  for (const Event& event : events) {
    const Id id = buckets_[event.hash & (buckets_.size() - 1)];
    if (id != kNone) prefetch_for_reading(&nodes_[id]);
    if (appraiser_) appraiser_->usage.prefetch(event.hash);
  }
}

void Simulator::remove_expired(Now now) {
  if (!has_seen_expiry_) return;
  if (appraiser_) appraiser_->usage.remove_expired(now);
  for (Id id = 0; id < nodes_.size(); ++id) {
    if (nodes_[id].share != 0 && nodes_[id].expiry.has_passed(now)) erase(id);
  }
}

Simulator::Id& Simulator::link_to(Hash hash) {
  Id* link = &buckets_[hash & (buckets_.size() - 1)];
  while (*link != kNone && nodes_[*link].hash != hash) link = &nodes_[*link].next_in_bucket;
  return *link;
}

Simulator::Id Simulator::add(const Event& event) {
  const float share = share_of(event.bytes);
  if (!settings_.evicts && used_ + share > 1) {
    has_been_full_ = true;
    return kNone;
  }
  if (unused_.empty()) {
    unused_.push_back(static_cast<Id>(nodes_.size()));
    nodes_.emplace_back();
  }
  const Id id = unused_.back();
  unused_.pop_back();
  nodes_[id] = {.hash = event.hash, .share = share, .bytes = event.bytes, .expiry = event.expiry};
  link_to(event.hash) = id;
  const Arrival arrival{event.kind != Event::Kind::kBlindWrite, recall(event.hash)};
  enqueue(id, placer_.place_new(arrival));
  return id;
}

void Simulator::rewrite(Id id, const Event& event) {
  Node& node = nodes_[id];
  node.expiry = event.expiry;
  if (node.bytes == event.bytes) {
    const double age = static_cast<double>(age_of(node)) / kStampsPerCache;
    const Placement place = placer_.keep_in_place(node.place(), age);
    node.reads = place.reads;
    node.rewritten = place.rewritten;
    return;
  }
  dequeue(id);
  node.bytes = event.bytes;
  node.share = share_of(event.bytes);
  enqueue(id, placer_.place_rewritten(node.place()));
}

void Simulator::erase(Id id) {
  dequeue(id);
  link_to(nodes_[id].hash) = nodes_[id].next_in_bucket;
  nodes_[id].share = 0;
  unused_.push_back(id);
}

void Simulator::enqueue(Id id, Placement place) {
  Node& node = nodes_[id];
  node.queue = placer_.queue_for(place.stage, node.bytes);
  node.reads = place.reads;
  node.rewritten = place.rewritten;
  now_ += static_cast<Stamp>(node.share * kStampsPerCache) + 1;
  node.queued_at = static_cast<std::uint32_t>(now_);
  List& list = lists_[node.queue];
  node.previous = list.last;
  node.next = kNone;
  (list.last == kNone ? list.first : nodes_[list.last].next) = id;
  list.last = id;
  list.share += node.share;
  used_ += node.share;
}

void Simulator::dequeue(Id id) {
  const Node& node = nodes_[id];
  List& list = lists_[node.queue];
  (node.previous == kNone ? list.first : nodes_[node.previous].next) = node.next;
  (node.next == kNone ? list.last : nodes_[node.next].previous) = node.previous;
  list.share -= node.share;
  used_ -= node.share;
}

QueueShapes Simulator::shapes() const {
  QueueShapes queues{.now = now_};
  for (const Queue queue : kQueues) {
    const List& list = lists_[queue];
    if (list.first != kNone)
      queues.shapes[queue] = {list.share * kStampsPerCache, age_of(nodes_[list.first])};
  }
  return queues;
}

Plan Simulator::next_plan() {
  const QueueShapes queues = shapes();
  if (const FixedRule* rule = placer_.fixed_rule()) return rule->plan(queues);
  appraiser_->usage.note_heads(queues);
  return appraiser_->plan(queues);
}

void Simulator::make_room() {
  while (used_ > 1 && settings_.evicts) {
    has_been_full_ = true;
    if (share_left_to_plan_ <= 0 || lists_[plan_.queue].first == kNone) {
      plan_ = next_plan();
      share_left_to_plan_ = kSharePerPlan;
    }
    const Id id = lists_[plan_.queue].first;
    const Node& node = nodes_[id];
    share_left_to_plan_ -= node.share;
    if (const auto place = plan_.judge(node.place())) {
      dequeue(id);
      enqueue(id, *place);
      continue;
    }
    if (settings_.mode != Eviction::kLru && plan_.leaves_ghosts()) {
      ghosts_.resize(2 * buckets_.size());
      ghosts_[node.hash & (ghosts_.size() - 1)] = {ghost_fingerprint(node.hash), ++ghosts_made_};
    }
    erase(id);
  }
}

bool Simulator::recall(Hash hash) {
  if (ghosts_.empty()) return false;
  Ghost& ghost = ghosts_[hash & (ghosts_.size() - 1)];
  if (ghost.fingerprint != ghost_fingerprint(hash)) return false;
  ghost.fingerprint = 0;
  return ghosts_made_ - ghost.number < items();
}

}  // namespace cuckood::store
