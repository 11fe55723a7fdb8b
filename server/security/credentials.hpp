#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "server/config/options.hpp"
#include "store/base/clock.hpp"

namespace cuckood::server {

struct TenantFile;
class TlsContext;
class Users;

// The users, the tenants and the certificates, as they were last read. Thread-safe.
class Credentials {
 public:
  // Reads the files that the options name, or throws StartError. Both arguments must outlive it.
  Credentials(const Options& options, const store::Clock& clock);

  // Reads them again, and logs the outcome. Each kind that is bad leaves the old of
  // that kind in place. Returns whether all were good.
  bool reload();

  [[nodiscard]] bool has_files() const {
    return options_.needs_login() || options_.tls || !options_.tenants_file.empty();
  }
  // These two are for before any other thread uses it. If there are tenants, `enact` is called with
  // them at once, and after each reload.
  [[nodiscard]] std::size_t tenants_at_start() const;
  void follow_tenants(std::function<void(const TenantFile&)> enact);
  // False from a reload that failed until one succeeds.
  [[nodiscard]] bool is_up_to_date() const { return is_up_to_date_; }
  // Each is null if its feature is off.
  [[nodiscard]] std::shared_ptr<const Users> users() const;
  [[nodiscard]] std::shared_ptr<const TlsContext> tls() const;
  [[nodiscard]] store::Tick certificates_read_at() const;

 private:
  void load_users();
  void load_tenants();
  void load_certificates();

  const Options& options_;
  const store::Clock& clock_;
  std::atomic<bool> is_up_to_date_{true};
  std::shared_ptr<const TenantFile> tenants_;
  std::function<void(const TenantFile&)> enact_tenants_;
  std::mutex reloading_;      // So that an older reading cannot replace a newer. Taken first.
  mutable std::mutex mutex_;  // Guards the rest, and is never held while a file is read.
  std::shared_ptr<const Users> users_;
  std::shared_ptr<const TlsContext> tls_;
  store::Tick certificates_read_at_ = 0;
};

}  // namespace cuckood::server
