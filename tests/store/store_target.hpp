#pragma once

#include "client/traffic/player.hpp"
#include "tests/store/fixture.hpp"

namespace cuckood::store {

// Lets traffic be played to a store. The background work is done after each batch, so that the same
// traffic always has the same outcome.
class StoreTarget final : public traffic::Target {
 public:
  explicit StoreTarget(Cache& cache) : cache_{cache} {}

  void run(std::span<traffic::Request> requests) override {
    for (traffic::Request& request : requests) {
      const std::string key = request.object.key();
      if (request.is_read) {
        request.missed = !cache_.read(key);
      } else {
        filler_.resize(std::max(filler_.size(), request.object.bytes));
        cache_.set(key, std::string_view{filler_}.substr(0, request.object.bytes));
      }
    }
    cache_.finish_maintenance();
  }

 private:
  Cache& cache_;
  std::string filler_;
};

}  // namespace cuckood::store
