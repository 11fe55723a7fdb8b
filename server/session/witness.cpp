#include "server/session/witness.hpp"

namespace cuckood::server {
namespace {

std::string_view name_of_store(const protocol::Command& command) {
  static_assert(static_cast<int>(protocol::Mode::kPrepend) == 4);
  constexpr std::array<std::string_view, 5> kNames{"set", "add", "replace", "append", "prepend"};
  return command.cas && !command.joins() ? "cas" : kNames[static_cast<std::size_t>(command.mode)];
}

std::string_view name_of(protocol::Status status) {
  using enum protocol::Status;
  // clang-format off
  switch (status) {
    case kOk: return "stored";
    case kExists: return "exists";
    case kNotFound: return "not_found";
    case kTooLarge: return "too_large";
    case kOutOfMemory: return "no_memory";
    default: return "not_stored";
  }
  // clang-format on
}

}  // namespace

[[gnu::noinline]] void Witness::report_read(std::string_view key, Read outcome, std::size_t size) {
  const bool hit = outcome == Read::kFound;
  if (service_.detail.is_on) service_.detail.add(key, {.gets = 1, .hits = hit});
  service_.watchers.report(protocol::kFetchers, key, [&](protocol::Cursor& out) {
    constexpr std::array<std::string_view, 3> kOutcomes{"not_found", "found", "expired"};
    protocol::write_uri_encoded(out << "item_get key=", key);
    out << " status=" << kOutcomes[static_cast<std::size_t>(outcome)]
        << " clsid=" << (hit ? protocol::kOnlyClass : 0) << " cfd=" << socket_ << " size=" << size;
  });
}

void Witness::report_store(const protocol::Command& command, protocol::Status status,
                           store::Expiry expiry, std::size_t size) {
  if (service_.detail.is_on) service_.detail.add(command.key, {.sets = 1});
  report_change(command.key, {name_of_store(command), status, expiry, size});
}

[[gnu::noinline]] void Witness::report_change(std::string_view key, const Write& write) {
  service_.watchers.report(protocol::kMutations, key, [&](protocol::Cursor& out) {
    protocol::write_uri_encoded(out << "item_store key=", key);
    // 0 means never, so a time that has passed must be something else.
    const auto left = write.expiry.seconds_left(now_);
    out << " status=" << name_of(write.status) << " cmd=" << write.command
        << " ttl=" << (left == 0 ? -1 : left.value_or(0)) << " clsid=" << protocol::kOnlyClass
        << " cfd=" << socket_ << " size=" << write.size;
  });
}

void Witness::report_delete(const protocol::Command& command, std::optional<std::size_t> size) {
  if (service_.detail.is_on) service_.detail.add(command.key, {.deletes = 1});
  if (!size) return;
  service_.watchers.report(protocol::kDeletions, command.key, [&](protocol::Cursor& out) {
    protocol::write_uri_encoded(out << "deleted key=", command.key);
    out << (command.dialect == protocol::Dialect::kMeta ? " cmd=md" : " cmd=delete")
        << " clsid=" << protocol::kOnlyClass << " size=" << *size;
  });
}

}  // namespace cuckood::server
