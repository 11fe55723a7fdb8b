#include "server/security/credentials.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "server/os/log.hpp"
#include "server/os/text_file.hpp"
#include "server/security/tenant_file.hpp"
#include "server/security/tls_context.hpp"
#include "server/security/users.hpp"

namespace cuckood::server {
namespace {

// A pipe cannot be read twice, and opening one could stop a worker for ever.
void expect_regular_file(const std::string& path) {
  std::error_code reported_on_opening;
  const auto status = std::filesystem::status(path, reported_on_opening);
  if (exists(status) && !is_regular_file(status)) {
    throw StartError{fmt::format("{} is not a regular file", in_quotes(path))};
  }
}

}  // namespace

Credentials::Credentials(const Options& options, const store::Clock& clock)
    : options_{options}, clock_{clock} {
  if (options.needs_login()) load_users();
  if (!options.tenants_file.empty()) load_tenants();
  if (options.tls) load_certificates();
}

void Credentials::load_users() {
  expect_regular_file(options_.users_file);
  std::string source = "the users in " + in_quotes(options_.users_file);
  try {
    Users users = options_.users_file.empty() ? Users{} : Users::from_file(options_.users_file);
    source = "the login in MEMCACHED_USERNAME and MEMCACHED_PASSWORD";
    if (options_.account) users.add(options_.account->user, options_.account->password);
    auto shared = std::make_shared<const Users>(std::move(users));
    const std::scoped_lock lock{mutex_};
    users_.swap(shared);
  } catch (const StartError& error) {
    throw StartError{fmt::format("cannot use {}: {}", source, error.what())};
  }
}

void Credentials::load_tenants() {
  const std::string& path = options_.tenants_file;
  expect_regular_file(path);
  const auto known = users();
  const auto is_user = [&](std::string_view user) {
    return !known || !known->names_of(user).empty();
  };
  try {
    tenants_ = std::make_shared<const TenantFile>(TenantFile::parse(
        read_text_file(path, TenantFile::kMaxFileBytes), options_.asked_memory_bytes, is_user));
  } catch (const StartError& error) {
    if (enact_tenants_) enact_tenants_(*tenants_);  // Users who have gone still lose their rights.
    throw StartError{
        fmt::format("cannot use the tenants in {}: {}", in_quotes(path), error.what())};
  }
  if (!known && (!tenants_->grants.empty() || !tenants_->admins.empty()))
    log(Level::kWarning,
        "--tenants names users, but without -Y or -S every client reaches every key");
  constexpr std::size_t kLeastBytesEach = 4 * kMebibyte;
  if (options_.memory_bytes < tenants_->tenants.size() * kLeastBytesEach &&
      tenants_->tenants.size() > 2) {
    log(Level::kWarning,
        "-m {} is little for {} tenants, and may not hold their reserves; allow 16 MB for each",
        options_.memory_bytes / kMebibyte, tenants_->tenants.size());
  }
  if (enact_tenants_) enact_tenants_(*tenants_);
}

std::size_t Credentials::tenants_at_start() const {
  return tenants_ ? tenants_->tenants.size() : 1;
}

void Credentials::follow_tenants(std::function<void(const TenantFile&)> enact) {
  enact_tenants_ = std::move(enact);
  if (tenants_) enact_tenants_(*tenants_);
}

void Credentials::load_certificates() {
  const TlsOptions& settings = *options_.tls;
  for (const std::string& path : {settings.chain_file, settings.key_file, settings.ca_file}) {
    expect_regular_file(path);
  }
  auto tls = std::make_shared<const TlsContext>(settings);
  const std::scoped_lock lock{mutex_};
  // At the start it is better than none: some clients do not check.
  if (tls_ && tls->expiry_unix_seconds() < clock_.read().unix_seconds) {
    throw StartError{fmt::format("{} has expired", in_quotes(settings.chain_file))};
  }
  tls_.swap(tls);
  certificates_read_at_ = clock_.read().tick;
}

bool Credentials::reload() {
  const std::scoped_lock lock{reloading_};
  bool are_good = true;
  const auto attempt = [&](std::string_view what, void (Credentials::*load)()) {
    try {
      (this->*load)();
      log(Level::kInfo, "reloaded the {}", what);
    } catch (const StartError& error) {
      log(Level::kError, "keeping the old {}: {}", what, error.what());
      are_good = false;
    }
  };
  if (options_.needs_login()) attempt("users", &Credentials::load_users);
  if (tenants_) attempt("tenants", &Credentials::load_tenants);
  if (options_.tls) attempt("certificates", &Credentials::load_certificates);
  is_up_to_date_ = are_good;
  return are_good;
}

std::shared_ptr<const Users> Credentials::users() const {
  const std::scoped_lock lock{mutex_};
  return users_;
}

std::shared_ptr<const TlsContext> Credentials::tls() const {
  const std::scoped_lock lock{mutex_};
  return tls_;
}

store::Tick Credentials::certificates_read_at() const {
  const std::scoped_lock lock{mutex_};
  return certificates_read_at_;
}

}  // namespace cuckood::server
