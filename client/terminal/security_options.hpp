#pragma once

#include <string>

#include "client/library/client.hpp"
#include "client/terminal/command_line.hpp"

namespace cuckood::client {

// The options and CUCKOO_* variables with which the tools log in and speak TLS. No option takes the
// password itself, since a command line is shown to other users and copied into reports.
class SecurityOptions {
 public:
  // With a side, such as "source", they are --source-user, CUCKOO_SOURCE_USER and so on.
  explicit SecurityOptions(const std::string& side = "");

  // This must outlive the parsing of `line`.
  void describe(CommandLine& line);
  // After parsing. Throws if the password cannot be had.
  [[nodiscard]] Security settle() const;

 private:
  std::string dashes_ = "--";
  std::string variables_ = "CUCKOO_";
  std::string user_;
  std::string password_file_;
  bool wants_tls_ = false;
  TlsOptions tls_;
};

}  // namespace cuckood::client
