#include "server/security/users.hpp"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <ranges>

#include "server/config/values.hpp"
#include "server/os/text_file.hpp"

namespace cuckood::server {
namespace {

// Empty if nothing is.
std::string what_is_wrong(std::string_view user, std::string_view password) {
  const auto has_control = [](std::string_view text) {
    return std::ranges::any_of(text, [](unsigned char byte) { return byte < ' '; });
  };
  if (has_control(user) || has_control(password)) {
    return "holds a control character; save the file as UTF-8, with LF or CRLF";
  }
  if (user.empty() || password.empty()) return "is not user:password";
  if (user.find(' ') != std::string_view::npos) return "has a space in the user's name";
  if (std::max(user.size(), password.size()) > Users::kMaxFieldBytes) {
    return fmt::format("has a name or a password of over {} bytes", Users::kMaxFieldBytes);
  }
  return {};
}

std::vector<std::pair<std::string, std::string>> read_accounts(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<std::pair<std::string, std::string>> accounts;
  std::size_t line_number = 0;
  for (const auto piece : std::views::split(text, '\n')) {
    ++line_number;
    const std::string line = trimmed({piece.begin(), piece.end()});
    if (line.empty() || line.starts_with('#')) continue;
    const std::size_t colon = line.find(':');
    const auto& [user, password] = accounts.emplace_back(
        trimmed(line.substr(0, colon)), colon == line.npos ? "" : trimmed(line.substr(colon + 1)));
    if (const std::string problem = what_is_wrong(user, password); !problem.empty())
      throw StartError{fmt::format("line {} {}", line_number, problem)};
    if (accounts.size() > Users::kMaxUsers)
      throw StartError{fmt::format("it has over {} users", Users::kMaxUsers)};
  }
  if (accounts.empty()) throw StartError{"it has no user:password line"};
  return accounts;
}

}  // namespace

Users::Users(std::string_view text, std::string_view host) {
  const std::string realm = fmt::format("@{}", host);
  for (const auto& [user, password] : read_accounts(text)) {
    std::vector<std::string>& names = names_.emplace_back(1, user);
    if (user.ends_with(realm) && user != realm)
      names.push_back(user.substr(0, user.size() - realm.size()));
    for (const std::string& name : names) records_.push_back(record_of(name, password));
  }
}

std::vector<std::string> Users::names_of(std::string_view user) const {
  const auto found = std::ranges::find_if(
      names_, [&](const auto& names) { return std::ranges::count(names, user) != 0; });
  return found != names_.end() ? *found : std::vector<std::string>{};
}

std::string Users::first_login_in(const std::string& path) {
  const auto [user, password] = read_accounts(read_text_file(path, kMaxFileBytes)).front();
  return user + ' ' + password;
}

Users Users::from_file(const std::string& path) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  return {read_text_file(path, kMaxFileBytes), host.data()};
}

void Users::add(std::string_view user, std::string_view password) {
  if (password.find('\n') != std::string_view::npos) throw StartError{"it must be on one line"};
  if (const std::string problem = what_is_wrong(user, password); !problem.empty())
    throw StartError{"it " + problem};
  records_.push_back(record_of(user, password));
  names_.emplace_back(1, std::string{user});
}

Users::Record Users::record_of(std::string_view user, std::string_view password) {
  Record record{};
  char* field = record.data();
  for (const std::string_view text : {user, password}) {
    *field = static_cast<char>(text.size());
    text.copy(field + 1, kMaxFieldBytes);
    field += 1 + kMaxFieldBytes;
  }
  return record;
}

// Records of one size hide the lengths too. Comparing digests would do the same, but would start
// OpenSSL, and cost a server without TLS megabytes.
bool Users::admits(std::string_view user, std::string_view password) const {
  if (std::max(user.size(), password.size()) > kMaxFieldBytes) return false;
  const Record offered = record_of(user, password);
  bool is_known = false;
  for (const Record& record : records_) {
    is_known |= CRYPTO_memcmp(record.data(), offered.data(), offered.size()) == 0;
  }
  return is_known;
}

}  // namespace cuckood::server
