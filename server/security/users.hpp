#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace cuckood::server {

// Who may log in.
class Users {
 public:
  static constexpr std::size_t kMaxUsers = 256;
  static constexpr std::size_t kMaxFieldBytes = 255;  // Of a name, and of a password.
  static constexpr std::size_t kMaxFileBytes = 1 << 20;

  // Reads `user:password` lines. A user written as name@`host` may also log in by the bare name,
  // as with the SASL library. Throws StartError, which names a line but never quotes it.
  Users(std::string_view text, std::string_view host);
  static Users from_file(const std::string& path);
  // "user password", from a file of the same kind.
  [[nodiscard]] static std::string first_login_in(const std::string& path);
  Users() = default;
  // Throws StartError.
  void add(std::string_view user, std::string_view password);

  // The time that it takes does not depend on what matches.
  [[nodiscard]] bool admits(std::string_view user, std::string_view password) const;

  // Those under which the user logs in, with and without the host. None if there is no such user.
  [[nodiscard]] std::vector<std::string> names_of(std::string_view user) const;

 private:
  // Each field is its length and then its bytes, padded with zeros.
  using Record = std::array<char, 2 * (1 + kMaxFieldBytes)>;
  static Record record_of(std::string_view user, std::string_view password);

  std::vector<Record> records_;
  std::vector<std::vector<std::string>> names_;  // Of each user.
};

}  // namespace cuckood::server
