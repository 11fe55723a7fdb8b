#pragma once

#include <map>
#include <utility>

#include "server/security/credentials.hpp"
#include "server/security/rights.hpp"
#include "server/stats/counts.hpp"
#include "store/store.hpp"

namespace cuckood::server {

// Puts the file of tenants in force, at the start and after each reload: it divides the store, and
// says what each user may do. Thread-safe.
class Access {
 public:
  Access(Credentials& credentials, store::Store& store, ServerCounts& counts);

  // Rises when rights may have changed. Read it before them.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  // The user is empty before a login.
  [[nodiscard]] Rights rights_of(std::string_view user) const;
  // Whether the user may have one more connection, given how many each has. A part of the limit is
  // kept for the users of each tenant, and for the admins.
  using Connections = std::map<std::string, std::size_t, std::less<>>;
  [[nodiscard]] bool has_room_for(std::string_view user, const Connections& connections,
                                  std::size_t limit) const;

 private:
  void enact(const TenantFile& file);
  [[nodiscard]] const Rights& find(std::string_view user) const;

  Credentials& credentials_;
  store::Store& store_;
  ServerCounts& counts_;
  std::atomic<std::uint64_t> version_{1};
  mutable std::mutex mutex_;  // Guards the rest. No other lock is taken inside it.
  std::map<std::string, Rights, std::less<>> by_user_;
  Rights of_others_;
};

// One user's rights, which are looked up again only after a reload. For one thread.
class CachedRights {
 public:
  [[nodiscard]] const Rights& get() const { return rights_; }
  [[nodiscard]] std::uint64_t version() const { return version_; }
  void update(const Access& access, std::string_view user) {
    const std::uint64_t version = access.version();
    if (std::exchange(version_, version) != version) rights_ = access.rights_of(user);
  }
  // Has the next update look them up, as for another user.
  void expire() { version_ = 0; }

 private:
  Rights rights_;
  std::uint64_t version_ = 0;
};

}  // namespace cuckood::server
