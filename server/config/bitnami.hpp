#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cuckood::server {

struct Account {
  std::string user;
  std::string password;
};

// What the MEMCACHED_* variables of Bitnami's image ask for.
struct BitnamiVariables {
  std::vector<std::string> arguments;  // To go before those of the command line.
  std::optional<Account> account;
  std::string lack_of_password;  // A message, if they ask for a login but give no password.
};

// Elsewhere these names may be meant for a client. So they count only if the program was started as
// `memcached`, as it is in the image, or if they may ask for protection. Throws StartError.
[[nodiscard]] BitnamiVariables read_bitnami_variables(const std::string& program);

}  // namespace cuckood::server
