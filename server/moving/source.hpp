#pragma once

#include "server/moving/link.hpp"
#include "server/moving/pull.hpp"

namespace cuckood::server::moving {

// The memcached that is being left: the links to it, and what it has missed. For one thread.
//
// All that concerns keys goes over one link, in order. While memcached is late or lost, writes go
// on without it, and their deletions are owed. It is trusted again when those have been sent.
//
// A server that starts must know whether an earlier one left memcached with such a debt. So there
// is a mark, an item in memcached, which is written over a second link that is otherwise nearly
// idle. At the cut-over, the mark names that link. Before any write goes on alone, kLeft follows.
// memcached cannot see that link end in good order without having read it.
class Source {
 public:
  static constexpr std::string_view kMarkKey = "cuckood:move";
  static constexpr std::string_view kLeft = "left";
  enum class Mark : std::uint8_t { kUntouched, kAbsent, kOwned, kLeft };

  Source(store::Store& store, Progress& progress, std::function<Dialled()> dial, std::string login);

  // Returns whether it moved any bytes.
  bool step(store::Tick tick);
  // It is given up at once unless memcached answers.
  void send(std::shared_ptr<Exchange> exchange);
  bool write() { return main_ && main_->write(); }
  // Over the second link. It is dropped if that is not ready.
  void ask(std::shared_ptr<Exchange> query);
  // Gives up all exchanges. From now on, steps only see to it that the mark is kLeft.
  void let_go();

  [[nodiscard]] bool answers() const { return is_in_touch_ && owed_.empty(); }
  // Whether the second link does too.
  [[nodiscard]] bool can_be_asked() const;
  // If so, memcached has missed writes, and may not know it.
  [[nodiscard]] bool may_mislead() const;
  [[nodiscard]] std::size_t failures_in_a_row() const { return failures_in_a_row_; }
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

  void want_mark(Mark mark) { wanted_mark_ = mark; }
  [[nodiscard]] bool has_wanted_mark() const;
  // memcached's newest CAS when the mark was last written.
  [[nodiscard]] std::uint64_t cas_of_mark() const { return cas_of_mark_; }

  // A third link, for a listing of keys. Null until it is ready.
  [[nodiscard]] Link* listing_link();
  void close_listing_link() { listing_.reset(); }

  // Nothing while one of our links has yet to learn its name.
  [[nodiscard]] std::optional<std::vector<Peer>> without_us(std::vector<Peer> peers) const;
  // Our commands that memcached has counted, as of a reply on the first link, are at most the
  // `commands` of those before it. The `era` changes whenever that may have been upset.
  struct Tally {
    std::uint64_t era;
    std::uint64_t commands;
  };
  [[nodiscard]] Tally tally() const { return {era_, commands_}; }

 private:
  [[nodiscard]] bool is_owed_nothing() const { return answers() && !last_repayment_; }
  [[nodiscard]] bool is_mark_written() const {
    return marks_under_way_ == 0 && last_mark_request_ == mark_request();
  }
  void keep_in_touch(store::Tick tick);
  void drop_second_link();
  void say_farewell(store::Tick tick);
  void lose_touch(std::string why);
  void repay();
  void write_mark();
  [[nodiscard]] std::string mark_request() const;

  store::Store& store_;
  Progress& progress_;
  const std::function<Dialled()> dial_;
  const std::string login_;
  std::optional<Link> main_;
  std::optional<Link> second_;
  std::optional<Link> listing_;
  std::string last_listing_name_;
  std::array<store::Tick, 2> dialled_at_{};  // The first two.
  std::size_t failures_in_a_row_ = 0;
  bool is_in_touch_ = false;
  bool has_let_go_ = false;
  bool has_said_farewell_ = false;
  std::string trouble_ = "it does not answer";

  HeldBytes owed_{store_};
  std::shared_ptr<Pull> last_repayment_;
  Mark wanted_mark_ = Mark::kUntouched;
  std::string last_mark_request_;
  std::size_t marks_under_way_ = 0;
  std::uint64_t cas_of_mark_ = 0;
  std::uint64_t era_ = 0;
  std::uint64_t commands_ = 0;
};

}  // namespace cuckood::server::moving
