#include "store/eviction/simulator.hpp"

#include <algorithm>

namespace cuckood::store {
namespace {

constexpr std::size_t kGhostPlaces = 8192;

std::uint16_t ghost_fingerprint(Hash hash) { return static_cast<std::uint16_t>(hash >> 48 | 1); }

}  // namespace

std::size_t Simulator::play(const Event& event, double share) {
  using enum Event::Kind;
  has_seen_expiry_ |= !event.expiry.is_never();
  const Id id = link_to(event.hash);
  if (id == kNone) {
    if (event.kind == kRead || event.kind == kRefill || event.kind == kBlindWrite) {
      add(event, event.kind != kBlindWrite, static_cast<float>(share));
    }
    return 0;
  }
  const std::size_t bytes = nodes_[id].bytes;
  switch (event.kind) {
    case kRead:
    case kMiss:
      read(nodes_[id]);
      break;
    case kBlindWrite:
      rewrite(id, event, static_cast<float>(share));
      break;
    case kTouch:
      nodes_[id].expiry = event.expiry;
      break;
    case kErase:
      erase(id);
      break;
    case kRefill:
    case kNothing:
      break;
  }
  return bytes;
}

void Simulator::prefetch(std::span<const Event> events) const {
  for (const Event& event : events) {
    if (const Id id = buckets_[event.hash % kBuckets]; id != kNone) __builtin_prefetch(&nodes_[id]);
    if (!ghosts_.empty()) __builtin_prefetch(&ghosts_[event.hash % kGhostPlaces]);
  }
}

void Simulator::remove_expired(Now now) {
  if (!has_seen_expiry_) return;
  for (std::size_t id = 0; id < nodes_.size(); ++id) {
    if (nodes_[id].share != 0 && Expiry{nodes_[id].expiry}.has_passed(now))
      erase(static_cast<Id>(id));
  }
}

Simulator::Id& Simulator::link_to(Hash hash) {
  Id* link = &buckets_[hash % kBuckets];
  while (*link != kNone && nodes_[*link].hash != hash) link = &nodes_[*link].next_in_bucket;
  return *link;
}

void Simulator::read(Node& node) {
  if (!node.fetched) history_.note_first_reads(node.share);
  node.fetched = true;
  if (node.reads < Standing::kMostReads) ++node.reads;
}

void Simulator::add(const Event& event, bool follows_miss, float share) {
  if (!evicts_) {
    double used = 0;
    for (const List& list : lists_) used += list.share;
    if (used + share > 1) {
      has_been_full_ = true;
      return;
    }
  }
  if (unused_.empty()) {
    unused_.push_back(static_cast<Id>(nodes_.size()));
    nodes_.emplace_back();
  }
  const Id id = unused_.back();
  unused_.pop_back();
  nodes_[id] = {.hash = event.hash, .share = share, .bytes = event.bytes, .expiry = event.expiry};
  link_to(event.hash) = id;
  enqueue(id, place_new(rule_, {follows_miss, recall(event.hash)}));
  history_.note_new_items(share, History::magnitude_of(event.bytes));
  make_room();
}

void Simulator::rewrite(Id id, const Event& event, float share) {
  Node& node = nodes_[id];
  node.expiry = event.expiry;
  if (node.bytes == event.bytes) {
    node.reads = reads_after_rewrite(rule_, node.reads) & Standing::kMostReads;
    const auto items = static_cast<double>(nodes_.size() - unused_.size());
    if (rewrite_renews(static_cast<double>(age_of(node)) / items)) node.rewritten = true;
    return;
  }
  dequeue(id);
  node.bytes = event.bytes;
  node.share = share;
  enqueue(id, place_rewritten(rule_, node.queue, node.reads));
  make_room();
}

void Simulator::erase(Id id) {
  dequeue(id);
  link_to(nodes_[id].hash) = nodes_[id].next_in_bucket;
  nodes_[id].share = 0;
  unused_.push_back(id);
}

void Simulator::enqueue(Id id, Placement place) {
  Node& node = nodes_[id];
  List& list = lists_[place.queue];
  node.queue = place.queue;
  node.reads = place.reads & Standing::kMostReads;
  node.rewritten = place.rewritten;
  node.queued_at = static_cast<std::uint32_t>(++now_);
  node.previous = list.last;
  node.next = kNone;
  (list.last == kNone ? list.first : nodes_[list.last].next) = id;
  list.last = id;
  list.share += node.share;
}

void Simulator::dequeue(Id id) {
  const Node& node = nodes_[id];
  List& list = lists_[node.queue];
  (node.previous == kNone ? list.first : nodes_[node.previous].next) = node.next;
  (node.next == kNone ? list.last : nodes_[node.next].previous) = node.previous;
  // Rounding must not leave anything in an empty queue.
  list.share = list.first == kNone ? 0 : list.share - node.share;
}

void Simulator::make_room() {
  while (true) {
    QueueShapes queues{.now = now_};
    for (const Queue queue : kQueues) {
      const List& list = lists_[queue];
      if (list.first == kNone) continue;
      queues.shapes[queue] = {list.share, age_of(nodes_[list.first])};
    }
    if (queues.size() <= 1) return;

    const Plan plan{rule_, history_, queues};
    const Id id = lists_[plan.queue()].first;
    const Node& node = nodes_[id];
    if (node.queue == Queue::kWaiting && !node.fetched && !node.rewritten)
      wasted_waits_ += node.share;
    if (const auto place = plan.judge({node.reads, node.rewritten, node.bytes})) {
      dequeue(id);
      enqueue(id, *place);
      continue;
    }
    if (plan.leaves_ghosts()) remember(node.hash);
    history_.note_evictions(node.share, now_);
    has_been_full_ = true;
    erase(id);
  }
}

void Simulator::remember(Hash hash) {
  ghosts_.resize(kGhostPlaces);
  ghosts_[hash % kGhostPlaces] = {ghost_fingerprint(hash), ++ghosts_made_};
}

bool Simulator::recall(Hash hash) {
  if (ghosts_.empty()) return false;
  Ghost& ghost = ghosts_[hash % kGhostPlaces];
  if (ghost.fingerprint != ghost_fingerprint(hash)) return false;
  ghost.fingerprint = 0;
  const auto age = static_cast<std::uint16_t>(ghosts_made_ - ghost.number);
  return age < ghost_window(nodes_.size() - unused_.size());
}

}  // namespace cuckood::store
