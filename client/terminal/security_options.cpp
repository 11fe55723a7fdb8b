#include "client/terminal/security_options.hpp"

#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "client/library/login.hpp"
#include "client/library/text.hpp"

namespace cuckood::client {
namespace {

constexpr std::size_t kMaxPasswordFileBytes = 1024;

std::string read_password(const std::string& path) {
  std::ifstream file{path, std::ios::binary};
  std::array<char, kMaxPasswordFileBytes + 1> bytes{};
  file.read(bytes.data(), bytes.size());
  if (!file && !file.eof()) {
    throw std::system_error{errno, std::generic_category(), "cannot read " + quote(path)};
  }
  std::string_view text{bytes.data(), static_cast<std::size_t>(file.gcount())};
  text = without_byte_order_mark(text);
  text = trim(text);
  if (text.find('\0') != std::string_view::npos)
    throw std::invalid_argument{quote(path) + " must be saved as UTF-8"};
  if (!file.eof() || text.empty() || text.find('\n') != std::string_view::npos) {
    throw std::invalid_argument{quote(path) + " must hold a password on one line, within 1 KiB"};
  }
  return std::string{text};
}

}  // namespace

SecurityOptions::SecurityOptions(const std::string& side) {
  if (side.empty()) return;
  dashes_ += side + '-';
  for (const char letter : side) variables_ += static_cast<char>(std::toupper(letter));
  variables_ += '_';
}

void SecurityOptions::describe(CommandLine& line) {
  const auto option = [&](const char* name, const char* placeholder, const std::string& help,
                          const char* variable, std::string& field) {
    line.option(dashes_ + name, placeholder, help,
                [&field](const std::string& text) { field = trim(text); });
    line.fall_back_on(variables_ + variable);
  };
  line.section("Login and TLS");
  option("user", "NAME", "Log in, with the password in $" + variables_ + "PASSWORD", "USER", user_);
  option("password-file", "FILE", "Read the password from this file", "PASSWORD_FILE",
         password_file_);
  line.flag(dashes_ + "tls", "Speak TLS, as each option below implies", wants_tls_);
  line.fall_back_on(variables_ + "TLS");
  option("tls-ca", "FILE", "Trust these authorities instead of the system's", "TLS_CA",
         tls_.ca_file);
  option("tls-cert", "FILE", "Present this certificate", "TLS_CERT", tls_.certificate_file);
  option("tls-key", "FILE", "Its key, if that is in another file", "TLS_KEY", tls_.key_file);
  option("tls-name", "NAME", "The name in the server's certificate, if not the host", "TLS_NAME",
         tls_.server_name);
  line.section("Options");
}

Security SecurityOptions::settle() const {
  Security security{.user = user_};
  if (!password_file_.empty()) {
    security.password = read_password(password_file_);
  } else if (const char* password = std::getenv((variables_ + "PASSWORD").c_str())) {
    security.password = trim(password);
  }
  if (!user_.empty() && security.password.empty()) {
    throw std::invalid_argument{dashes_ + "user needs " + dashes_ +
                                "password-file or the variable " + variables_ + "PASSWORD"};
  }
  check_login(security);
  const bool implies_tls =
      !(tls_.ca_file + tls_.certificate_file + tls_.key_file + tls_.server_name).empty();
  if (wants_tls_ || implies_tls) security.tls = tls_;
  return security;
}

}  // namespace cuckood::client
