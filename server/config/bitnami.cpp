#include "server/config/bitnami.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>

#include "server/config/values.hpp"
#include "server/os/text_file.hpp"

namespace cuckood::server {
namespace {

constexpr std::size_t kMaxVariableFileBytes = 4096;

// Each may also be given in a file, which NAME_FILE names.
std::optional<std::string> read_bitnami_variable(const std::string& suffix) {
  const std::string name = "MEMCACHED_" + suffix;
  const char* path = std::getenv((name + "_FILE").c_str());
  if (path != nullptr && *path != '\0') {
    try {
      return trimmed(read_text_file(trimmed(path), kMaxVariableFileBytes));
    } catch (const StartError& error) {
      throw StartError{
          fmt::format("cannot use {}_FILE {}: {}", name, in_quotes(path), error.what())};
    }
  }
  const char* value = std::getenv(name.c_str());
  if (value == nullptr && path == nullptr) return std::nullopt;
  return trimmed(value != nullptr ? value : "");
}

}  // namespace

BitnamiVariables read_bitnami_variables(const std::string& program) {
  const auto password = read_bitnami_variable("PASSWORD");
  const bool has_password = !password.value_or("").empty();
  const std::string extra_flags = read_bitnami_variable("EXTRA_FLAGS").value_or("");
  const char* password_file = std::getenv("MEMCACHED_PASSWORD_FILE");
  const bool may_protect =
      has_password || !extra_flags.empty() || (password_file != nullptr && *password_file != '\0');
  if (!may_protect && std::filesystem::path{program}.filename() != "memcached") return {};

  BitnamiVariables found;
  const std::string user = read_bitnami_variable("USERNAME").value_or("");
  if (has_password) {
    found.account = {user.empty() ? "root" : user, *password};
  } else if (password || !user.empty()) {
    found.lack_of_password = password
                                 ? "MEMCACHED_PASSWORD is empty; give it a password, or unset it"
                                 : "MEMCACHED_USERNAME needs MEMCACHED_PASSWORD";
  }
  for (const auto& [suffix, option] : {std::pair{"PORT_NUMBER", "-p"},
                                       {"LISTEN_ADDRESS", "-l"},
                                       {"CACHE_SIZE", "-m"},
                                       {"MAX_CONNECTIONS", "-c"},
                                       {"THREADS", "-t"},
                                       {"MAX_ITEM_SIZE", "-I"}}) {
    const std::string value = read_bitnami_variable(suffix).value_or("");
    if (!value.empty()) found.arguments.insert(found.arguments.end(), {option, value});
  }
  for (std::string& word : split_words(extra_flags)) {
    found.arguments.push_back(std::move(word));
  }
  return found;
}

}  // namespace cuckood::server
