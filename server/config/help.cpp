#include "server/config/help.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

namespace cuckood::server {

std::string help_for(std::vector<OptionSpec> specs) {
  constexpr std::array kTopics{"Network",  "Memory",  "Security",
                               "Commands", "Process", "Monitoring"};
  CLI::App app{"An in-memory cache server that speaks memcached's protocol.", "cuckood"};
  app.set_version_flag("-V,--version", std::string{kVersion});
  app.footer("memcached's tuning options are accepted and ignored.");
  std::ranges::stable_sort(specs, {}, &OptionSpec::topic);
  for (const OptionSpec& spec : specs) {
    if (spec.topic == OptionSpec::kHidden) continue;
    const std::string names{spec.names};
    const std::string help = spec.help;
    CLI::Option* option =
        spec.kind == OptionSpec::kSwitch
            ? app.add_flag(names, help)
            : app.add_option(names, help)->type_name(std::string{spec.value_name});
    option->group(kTopics[spec.topic])->envname(spec.variable());
  }
  return app.help();
}

}  // namespace cuckood::server
