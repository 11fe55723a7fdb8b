#include <algorithm>
#include <charconv>

#include "server/session/key_commands.hpp"

namespace cuckood::server {
namespace {

// White space, a plus sign, digits, and then nothing or white space.
std::optional<std::uint64_t> number_in(std::string_view value) {
  constexpr std::string_view kSpace = " \t\n\v\f\r";
  value.remove_prefix(std::min(value.find_first_not_of(kSpace), value.size()));
  if (value.starts_with('+')) value.remove_prefix(1);
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
  const bool ends_well = end == value.end() || *end == '\0' || kSpace.find(*end) != kSpace.npos;
  return error == std::errc{} && ends_well ? std::optional{number} : std::nullopt;
}

}  // namespace

protocol::Status KeyCommands::add_to(const Command& command, store::Entry& entry, Result& result) {
  const bool increments = command.mode == protocol::Mode::kIncrement;
  const bool creates = !entry.found();
  if (creates && !command.creates) {
    ++(increments ? counts_["incr_misses"] : counts_["decr_misses"]);
    return Status::kNotFound;
  }

  result.number = command.initial;
  store::Marks marks;
  store::Expiry expiry = store::Expiry::never();
  std::uint32_t flags = 0;
  if (!creates) {
    const store::ItemView item = entry.item();
    if (item.value_size() != 0 && cas_differs(command, entry)) return Status::kExists;
    const auto number =
        item.value_size() < store::kPageBytes ? number_in(item.value()) : std::nullopt;
    if (!number) return Status::kNotNumeric;
    result.number =
        increments ? *number + command.amount : *number - std::min(*number, command.amount);
    marks = item.marks();
    expiry = item.expiry();
    flags = item.flags();
    ++(increments ? counts_["incr_hits"] : counts_["decr_hits"]);
  }

  std::array<char, 20> digits;
  const std::string_view text{digits.data(),
                              std::to_chars(digits.begin(), digits.end(), result.number).ptr};
  // memcached counts a new item only if the number outgrows the old one.
  const bool is_revised = !creates && text.size() <= entry.item().value_size();
  const Status status = is_revised ? finish_put(command, entry, entry.revise(text), result)
                                   : put(command, entry, text, flags, expiry, result);
  if (status != Status::kOk) return status;
  // It is the same item with a new number, so it keeps its marks.
  entry.set_marks(marks);
  apply_ttl_steps(command, entry, creates, result);
  result.won_claim = false;
  return Status::kOk;
}

void KeyCommands::arithmetic(const Command& command, const store::Key& key) {
  Result result;
  const auto run = [&](store::Entry& entry) {
    result.status = add_to(command, entry, result);
    if (!witness_.is_anyone_looking()) return;
    const store::Expiry expiry = entry.found() ? entry.item().expiry() : store::Expiry::never();
    witness_.report_change(key.text, {command.mode == protocol::Mode::kIncrement ? "incr" : "decr",
                                      result.status, expiry, result.size});
  };
  if (!with_item(command, key, true, run)) return;
  count_use(key, 0);
  output_.reply(command, result);
}

}  // namespace cuckood::server
