#include "server/config/help.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

namespace cuckood::server {
namespace {

constexpr std::array kTopics{"Network", "Memory", "Security", "Commands", "Process", "Monitoring"};
constexpr const char* kSummary = "An in-memory cache server that speaks memcached's protocol.";
constexpr const char* kFooter = "memcached's tuning options are accepted and ignored.";

std::vector<OptionSpec> shown_by_topic(std::vector<OptionSpec> specs) {
  std::erase_if(specs, [](const OptionSpec& spec) { return spec.topic == OptionSpec::kHidden; });
  std::ranges::stable_sort(specs, {}, &OptionSpec::topic);
  return specs;
}

}  // namespace

std::string help_for(const std::vector<OptionSpec>& specs) {
  CLI::App app{kSummary, "cuckood"};
  app.set_version_flag("-V,--version", std::string{kVersion});
  app.footer(kFooter);
  for (const OptionSpec& spec : shown_by_topic(specs)) {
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

std::string option_table(const std::vector<OptionSpec>& specs) {
  std::string table = fmt::format(
      "program\t\t\tcuckood\t[OPTIONS]\t{}\n"
      "option\t\tOptions\t-h,--help\t\tPrint the options\n"
      "option\t\tOptions\t-V,--version\t\tPrint the version\n",
      kSummary);
  for (const OptionSpec& spec : shown_by_topic(specs)) {
    table += fmt::format("option\t\t{}\t{}\t{}\t{} [${}]\n", kTopics[spec.topic], spec.names,
                         spec.value_name, spec.help, spec.variable());
  }
  return table + fmt::format("footer\t\t\t\t\t{}\n", kFooter);
}

}  // namespace cuckood::server
