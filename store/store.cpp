#include "store/store.hpp"

#include "store/compression/compression.hpp"
#include "store/flash/flash.hpp"

namespace cuckood::store {

Store::Store(const Config& config, const Clock& clock) : Engine{config, clock} {
  if (config.compresses) compression_ = std::make_unique<Compression>(*this);
  prefix_deleter_.before_start = std::bind_front(&handover::Inflow::note_deletion, &inflow_);
}

Store::~Store() = default;

void Store::use_disk(Disk& disk, const FlashConfig& config) {
  flash_ = std::make_unique<Flash>(*this, disk, config);
  prefix_deleter_.tier = flash_.get();
  inflow_.tier = &flash_->movable();
}

std::optional<DiskSizes> Store::disk_sizes() const {
  return flash_ ? std::optional{flash_->sizes()} : std::nullopt;
}

void Store::set_least_item_bytes_on_disk(std::size_t bytes) {
  if (flash_) flash_->set_least_item_bytes(bytes);
}

std::unique_ptr<Fetch> Store::fetch(std::span<const Wanted> keys, const Waker& wake, Now now) {
  return flash_->fetch(keys, wake, now);
}

std::vector<std::unique_ptr<KeyScan>> Store::key_scans(const Waker& wake) {
  std::vector<std::unique_ptr<KeyScan>> scans;
  if (inflow_.is_filling()) scans.push_back(inflow_.await_fill(wake));
  scans.push_back(std::make_unique<Scan>(shards()));
  if (flash_) scans.push_back(flash_->scan(wake));
  return scans;
}

std::unique_ptr<handover::Outflow> Store::outflow(handover::Switch terms,
                                                  handover::Progress& progress, Waker wake) {
  return std::make_unique<handover::Outflow>(*this, prefix_deleter_, inflow_.tier, terms, progress,
                                             std::move(wake));
}

std::size_t Store::save(const snapshot::Sink& sink, snapshot::Items items) {
  // A client that asked for no reply may take its deletion for done.
  prefix_deleter_.finish_all();
  return snapshot::save(*this, flash_ ? &flash_->saved_index() : nullptr, sink, items);
}

snapshot::Loaded Store::load(const snapshot::Source& source, std::size_t threads) {
  return snapshot::load(*this, flash_ ? &flash_->saved_index() : nullptr, source, threads);
}

}  // namespace cuckood::store
