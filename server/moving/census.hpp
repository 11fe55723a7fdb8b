#pragma once

#include "server/moving/source.hpp"

namespace cuckood::server::moving {

// Finds memcached's other clients. Those that stay connected are in its list. Those that connect
// for each request are seldom there, but they raise its counts of commands above ours.
class Census {
 public:
  Census(store::Store& store, Source& source, Progress& progress)
      : store_{store}, source_{source}, progress_{progress} {}

  // It looks now and then, which also shows whether memcached answers.
  void step(store::Tick tick);
  // Has it look in this tick or the next. Returns the number of that look.
  std::uint64_t look_soon();
  [[nodiscard]] bool has_looked(std::uint64_t number) const;

  // The addresses of those that were there in both of the last two looks.
  [[nodiscard]] const std::vector<std::string>& lasting_clients() const { return lasting_; }
  // After a cut-over, newcomers and all commands are logged as errors.
  void begin_phase(bool is_cut_over);

 private:
  void count_clients(std::vector<Peer> peers);
  void count_commands(const Figures& figures, Source::Tally ours);

  store::Store& store_;
  Source& source_;
  Progress& progress_;
  store::Tick looked_at_ = 0;
  bool is_look_wanted_ = false;
  std::uint64_t looks_ = 0;
  std::uint64_t clients_counted_in_ = 0;  // The number of a look.
  std::uint64_t commands_counted_in_ = 0;

  std::set<std::string> names_;
  std::vector<std::string> lasting_;
  std::optional<Source::Tally> others_;  // memcached's count, less ours.
  bool is_cut_over_ = false;
  std::set<std::string> known_names_;  // They were there at the cut-over, or have been logged.
  store::Tick warned_at_ = 0;
};

}  // namespace cuckood::server::moving
