#pragma once

#include "store/base/key_set.hpp"
#include "tests/simulation/world.hpp"
#include "tests/support/memory_file.hpp"

namespace cuckood::simulation {

// A node's users and tenants. However the keys are divided, the user "tenant" may change the same
// ones, and "admin" all.
class Tenancy {
 public:
  inline static const store::KeySet kTenantsKeys{"", {"a:1", "c:"}};

  explicit Tenancy(World& world) : world_{world} { redraw(); }

  void redraw() {
    std::vector<std::string> prefixes(1 + world_.below(3));
    for (const char* prefix : {"a:", "b", "d:1", "d:", "e:", "n:"}) {
      if (world_.one_in(2)) prefixes[world_.below(prefixes.size())] += fmt::format("{:?},", prefix);
    }
    std::string text = "admins = 'admin'\n[tenants.rest]\nusers = 'tenant'\n";
    const auto add = [&](std::size_t number, std::string_view list, std::string_view members) {
      text += fmt::format("[tenants.t{}]\nprefixes = [{}]\nreserve = '{}%'\nusers = [{}]\n", number,
                          list, world_.pick({0, 10, 25}), members);
    };
    // The numbers vary, so that ids pass from one tenant to another.
    std::size_t number = world_.below(3);
    add(number, "'a:1', 'c:'", "");
    for (const std::string& list : prefixes) {
      if (!list.empty()) add(++number, list, "'tenant'");
    }
    tenants.write(text);
  }

  const MemoryFile users{"admin:secret\ntenant:secret\n"};
  const MemoryFile tenants{""};

 private:
  World& world_;
};

}  // namespace cuckood::simulation
