#include <algorithm>

#include "protocol/text/commands.hpp"

namespace cuckood::protocol {
namespace {

constexpr std::uint32_t kClassLimit = 64;
constexpr std::uint64_t kAllItems = UINT64_MAX;

void parse_flush(Words words, Command& command) {
  command.verb = Verb::kFlush;
  if (words.count() == (command.quiet ? 1 : 0)) return;
  const auto delay = to_exptime(words.next());
  if (!delay) return command.refuse(Status::kBadExptime);
  command.ttl = *delay;
}

void parse_amount(Verb verb, Status if_bad, Words words, Command& command) {
  const auto amount = to_number<std::uint32_t>(words.next());
  if (!amount) return command.refuse(if_bad);
  command.verb = verb;
  command.amount = *amount;
}

void parse_memory_limit(Words words, Command& command) {
  parse_amount(Verb::kMemoryLimit, Status::kUnknownCommand, words, command);
  if (command.verb != Verb::kMemoryLimit) return;
  if (command.amount < 8) command.refuse(Status::kMemoryLimitTooSmall);
  if (command.amount > 1'000'000'000) command.refuse(Status::kMemoryLimitInBytes);
}

// <class> <limit>
void parse_cachedump(Words words, Command& command) {
  if (words.count() < 2) return command.refuse(Status::kBadCachedumpLine);
  const auto item_class = to_number<std::uint32_t>(words.next());
  const auto limit = to_number<std::uint32_t>(words.next());
  if (!item_class || !limit) return command.refuse(Status::kBadFormat);
  if (*item_class >= kClassLimit) return command.refuse(Status::kBadCachedumpClass);
  command.verb = Verb::kDump;
  command.mode = Mode::kCachedump;
  command.amount = *item_class != kOnlyClass ? 0 : *limit == 0 ? kAllItems : *limit;
}

void parse_stats(Words words, Command& command) {
  const std::string_view group = words.next();
  group == "cachedump" ? parse_cachedump(words, command)
                       : command.ask_for_stats(group, words.next());
}

// Any other word is refused, since it may be the rest of a prefix that holds a space.
void parse_delete_prefix(Words words, Command& command) {
  command.verb = Verb::kDeletePrefix;
  command.quiet = words.ends_in_noreply();
  const bool has_one_prefix = words.count() == (command.quiet ? 2 : 1);
  command.key = words.next();
  if (!has_one_prefix || command.key.size() > kMaxKeyBytes) command.refuse(Status::kBadPrefixLine);
}

void parse_move(Words words, Command& command) {
  constexpr auto kOrders =
      std::to_array<std::string_view>({"status", "cut_over", "back", "finish"});
  const auto* order = std::ranges::find(kOrders, words.next());
  command.verb = Verb::kMove;
  command.mode = static_cast<Mode>(static_cast<int>(Mode::kMoveStatus) + (order - kOrders.begin()));
  command.is_forced = Words{words}.next() == "force";
  if (command.is_forced) words.next();
  const auto rate = words.empty() ? 0 : to_number<std::uint32_t>(words.next());
  command.amount = rate.value_or(0);
  if (order == kOrders.end() || !rate || !words.empty()) command.refuse(Status::kBadMoveLine);
}

void parse_watch(Words words, Command& command) {
  // The last ones are memcached's names for events that do not happen here.
  constexpr auto kKinds =
      std::to_array<std::pair<std::string_view, WatchKinds>>({{"fetchers", kFetchers},
                                                              {"mutations", kMutations},
                                                              {"deletions", kDeletions},
                                                              {"evictions", kEvictions},
                                                              {"connevents", kConnectionEvents},
                                                              {"sysevents", 0},
                                                              {"rawcmds", 0},
                                                              {"proxyreqs", 0},
                                                              {"proxyevents", 0},
                                                              {"proxyuser", 0}});
  command.verb = Verb::kWatch;
  command.amount = words.empty() ? kFetchers : 0;
  while (!words.empty()) {
    // As in memcached, the start of a name will do.
    const auto* kind = std::ranges::find_if(
        kKinds, [word = words.next()](const auto& each) { return each.first.starts_with(word); });
    if (kind == kKinds.end()) return command.refuse(Status::kUnknownCommand);
    command.amount |= kind->second;
  }
}

// all, hash, or class numbers between commas.
void parse_dump(Mode mode, std::string_view classes, Command& command) {
  command.verb = Verb::kDump;
  command.mode = mode;
  command.amount = kAllItems;
  if (classes == "all" || classes == "hash") return;
  command.amount = 0;
  while (!classes.empty()) {
    const std::string_view first = classes.substr(0, classes.find(','));
    const auto item_class = to_number<std::uint32_t>(first).value_or(0);
    if (item_class == 0 || item_class >= kClassLimit) return command.refuse(Status::kBadDumpClass);
    if (item_class == kOnlyClass) command.amount = kAllItems;
    classes.remove_prefix(std::min(first.size() + 1, classes.size()));
  }
}

void parse_crawler(Words words, Command& command) {
  const std::string_view action = words.next();
  const std::size_t arguments = words.count() - (words.ends_in_noreply() ? 1 : 0);
  const bool has_argument = arguments == 1;
  if (arguments == 0 && (action == "enable" || action == "disable")) {
    command.verb = Verb::kAcknowledge;
  } else if (has_argument && (action == "sleep" || action == "tocrawl")) {
    parse_amount(Verb::kAcknowledge, Status::kBadFormat, words, command);
  } else if (has_argument && (action == "metadump" || action == "mgdump" || action == "crawl")) {
    parse_dump(action == "mgdump" ? Mode::kKeyDump : Mode::kMetadump, words.next(), command);
    const bool lists = action != "crawl" && !command.quiet;
    if (command.verb == Verb::kDump && !lists) command.verb = Verb::kAcknowledge;
  } else {
    command.refuse(Status::kUnknownCommand);
  }
}

bool are_numbers(Words words, std::size_t at_least) {
  if (words.count() < at_least) return false;
  for (std::size_t i = 0; i < at_least; ++i) {
    if (!to_number<double>(words.next())) return false;
  }
  return true;
}

bool is_valid_tuning(std::string_view name, Words words) {
  const std::string_view action = words.next();
  if (name == "slabs") {
    if (action != "automove") return false;
    const std::string_view what = words.next();
    if (what == "ratio" || what == "freeratio" || what == "window") return are_numbers(words, 1);
    return what == "0" || what == "1" || what == "2";
  }
  if (action == "tune") return are_numbers(words, 4);
  if (action == "temp_ttl") return are_numbers(words, 1);
  const std::string_view mode = words.next();
  return action == "mode" && (mode == "flat" || mode == "segmented");
}

void parse_extstore(Words words, Command& command) {
  constexpr auto kTunings = std::to_array<std::string_view>(
      {"free_memchunks", "item_age", "low_ttl", "recache_rate", "compact_under", "drop_under",
       "max_sleep", "max_frag", "drop_unread"});
  const std::string_view name = words.next();
  if (name == "item_size")
    return parse_amount(Verb::kDiskItemSize, Status::kUnknownCommand, words, command);
  command.verb = Verb::kAcknowledge;
  if (std::ranges::count(kTunings, name) == 0 || !are_numbers(words, 1))
    command.refuse(Status::kUnknownCommand);
}

}  // namespace

bool parse_admin(std::string_view name, Words words, Command& command) {
  if (name == "version") {
    command.verb = Verb::kVersion;
  } else if (name == "quit") {
    command.verb = Verb::kQuit;
  } else if (name == "stats") {
    parse_stats(words, command);
  } else if (name == "flush_all") {
    command.quiet = words.ends_in_noreply();
    parse_flush(words, command);
  } else if (name == "delete_prefix") {
    parse_delete_prefix(words, command);
  } else if (name == "move") {
    parse_move(words, command);
  } else if (name == "watch") {
    parse_watch(words, command);
  } else if (name == "verbosity") {
    command.quiet = words.ends_in_noreply();
    parse_amount(Verb::kVerbosity, Status::kBadFormat, words, command);
  } else if (name == "cache_memlimit") {
    command.quiet = words.ends_in_noreply();
    parse_memory_limit(words, command);
  } else if (name == "shutdown") {
    // Whether it is allowed is asked first, so a bad mode is noted and not yet refused.
    command.verb = Verb::kShutdown;
    command.quiet = words.ends_in_noreply();
    const std::size_t modes = words.count() - (command.quiet ? 1 : 0);
    if (modes > 1 || (modes == 1 && words.next() != "graceful")) {
      command.error = Status::kBadShutdownMode;
    }
  } else if (name == "refresh_certs") {
    command.quiet = words.ends_in_noreply();
    command.verb = Verb::kReload;
  } else if (name == "lru_crawler") {
    command.quiet = words.ends_in_noreply();
    parse_crawler(words, command);
  } else if (name == "extstore") {
    parse_extstore(words, command);
  } else if (name == "lru" || name == "slabs") {
    command.quiet = words.ends_in_noreply();
    command.verb = Verb::kAcknowledge;
    if (!is_valid_tuning(name, words)) command.refuse(Status::kUnknownCommand);
  } else {
    return false;
  }
  return true;
}

}  // namespace cuckood::protocol
