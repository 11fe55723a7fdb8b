#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace cuckood::traffic {

// Items whose misses are counted apart: those of one set of keys, up to some size.
struct Class {
  std::uint32_t key_set = 0;
  std::uint32_t most_bytes = 0;

  auto operator<=>(const Class&) const = default;
};

// A key, and the size of its value.
struct Object {
  std::uint64_t id = 0;
  std::size_t bytes = 0;
  Class counted_in;

  [[nodiscard]] std::string key() const { return "key:" + std::to_string(id); }
};

struct Request {
  Object object;
  bool is_read = false;
  bool counts = false;
  bool missed = false;  // The target's answer to a read.
};

// A cache that traffic is played to.
class Target {
 public:
  virtual ~Target() = default;
  // Carries out the requests in order.
  virtual void run(std::span<Request> requests) = 0;
};

struct Score {
  std::uint64_t reads = 0;
  std::uint64_t misses = 0;

  [[nodiscard]] double miss_ratio() const {
    return reads == 0 ? 0 : static_cast<double>(misses) / static_cast<double>(reads);
  }
};

// A look-aside client: it stores whatever it misses. Requests go in batches, which are so small
// beside the cache that the delay does not matter.
class Player {
 public:
  Player(Target& target, std::size_t cache_bytes)
      : target_{target}, most_batch_bytes_{cache_bytes / 256} {}

  void write(Object object) { add({object}); }
  void read(Object object, bool counts = true) { add({object, true, counts && counts_reads}); }
  bool counts_reads = true;

  // Waits for every answer, and returns the score since the last call.
  Score finish();
  // Since the start.
  [[nodiscard]] const std::map<Class, Score>& scores_by_class() const { return by_class_; }

 private:
  static constexpr std::size_t kMostBatchRequests = 64;

  void add(const Request& request);
  void send();

  Target& target_;
  const std::size_t most_batch_bytes_;
  std::vector<Request> batch_;
  std::size_t batch_bytes_ = 0;
  Score score_;
  std::map<Class, Score> by_class_;
};

}  // namespace cuckood::traffic
