#include <algorithm>
#include <charconv>

#include "server/commands/operations.hpp"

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

std::optional<std::uint64_t> number_in(const store::Entry& entry) {
  if (entry.item().has_chain) return std::nullopt;
  const store::Tail tail = entry.tail();
  return tail.second.empty() ? number_in(tail.first) : number_in(tail.joined());
}

}  // namespace

protocol::Status Operations::add_to(const Command& command, store::Entry& entry, Result& result) {
  const bool increments = command.mode == protocol::Mode::kIncrement;
  const bool creates = !entry.found();
  if (creates && !command.creates) {
    ++counters_[increments ? Count::kIncrementMisses : Count::kDecrementMisses];
    return Status::kNotFound;
  }

  result.number = command.initial;
  store::Item before;
  std::uint32_t flags = 0;
  if (!creates) {
    if (entry.value_size() != 0 && cas_differs(command, entry)) return Status::kExists;
    const auto number = number_in(entry);
    if (!number) return Status::kNotNumeric;
    result.number =
        increments ? *number + command.amount : *number - std::min(*number, command.amount);
    before = entry.item();
    flags = entry.item().flags();
    ++counters_[increments ? Count::kIncrementHits : Count::kDecrementHits];
  }

  std::array<char, 20> digits;
  const std::string_view text{digits.data(),
                              std::to_chars(digits.begin(), digits.end(), result.number).ptr};
  const Status status = put(command, entry, {.tail = text}, flags, before.expiry, result);
  if (status != Status::kOk) return status;
  // It is the same item with a new number, so it keeps its marks.
  entry.set_fetched(before.fetched);
  entry.set_stale(before.stale);
  entry.set_claimed(before.claimed);
  apply_ttl_steps(command, entry, creates, result);
  result.won_claim = false;
  return Status::kOk;
}

void Operations::arithmetic(const Command& command, const store::Key& key) {
  count_use(key, 0);
  Result result;
  store_.write(key, now_,
               [&](store::Entry& entry) { result.status = add_to(command, entry, result); });
  output_.reply(command, result);
}

}  // namespace cuckood::server
