#pragma once

#include "server/moving/relay.hpp"
#include "server/service/service.hpp"
#include "server/session/pending.hpp"

namespace cuckood::server {

// While memcached is followed: some commands that go there together, and the writing of their
// replies in the client's own dialect.
class Relaying final : public Pending {
 public:
  Relaying(Service& service, const Waker& wake);
  ~Relaying() override { relay_->abandon(); }

  // These come first, and then send(). A store command is followed by its data, with CRLF.
  void add(const protocol::Command& command);
  void add_data(std::string_view bytes);
  // For one that is answered here, in its turn.
  void add_answered(const protocol::Command& command, protocol::Status status);
  // For a value that is not stored. A client that meant to replace one must not read the old one.
  void add_refused_value(const protocol::Command& command, protocol::Status why);
  void send();
  [[nodiscard]] bool empty() const { return asked_.empty(); }
  [[nodiscard]] bool is_full() const { return asked_.size() >= kMostCommands; }

  store::Wait wait(store::Now now) override;
  bool step(Turn& turn) override;
  [[nodiscard]] bool holds_pages() const override { return relay_->holds_pages(); }

 private:
  static constexpr std::size_t kMostCommands = 8192;

  // What a reply depends on.
  struct Asked {
    protocol::Verb verb;
    protocol::Dialect dialect;
    protocol::Mode mode;
    std::optional<protocol::Status> own_answer;
    bool is_sent : 1;
    bool quiet : 1;
    bool wants_value : 1;
    bool ends_keys : 1;
    std::uint8_t key_size;
    std::uint8_t opcode;
    std::uint32_t opaque;
  };

  void note(const protocol::Command& command, bool is_sent, std::optional<protocol::Status> answer);
  [[nodiscard]] protocol::Command next_command() const;
  void finish_command();
  // These return false if they need more of the replies.
  bool advance(Turn& turn);
  bool pass_value_on(Turn& turn);
  bool take_line(const protocol::Command& command, Turn& turn);
  void answer_in_text(const protocol::Command& command, std::string_view line, Turn& turn);
  void answer_in_binary(const protocol::Command& command, std::string_view line, Turn& turn);
  void fail_command(Turn& turn);

  Service& service_;
  const std::shared_ptr<moving::Relay> relay_;
  const store::Signal::Listener listener_;
  std::vector<Asked> asked_;
  std::string keys_;  // Of the binary commands.
  std::string text_;  // Of the request, and then of the replies.

  std::size_t answered_ = 0;
  std::size_t keys_answered_bytes_ = 0;
  std::string_view unread_;  // Of the replies' text.
  bool needs_replies_ = false;
  std::size_t value_bytes_to_pass_ = 0;
  std::size_t bytes_to_skip_ = 0;
  bool has_hit_ = false;  // A classic read, whose END is still to come.
};

}  // namespace cuckood::server
