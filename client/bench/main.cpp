#include <cerrno>
#include <fstream>
#include <iostream>
#include <system_error>

#include "client/bench/html_report.hpp"
#include "client/bench/json_report.hpp"
#include "client/bench/options.hpp"
#include "client/bench/summary.hpp"
#include "client/bench/verdict.hpp"
#include "client/library/text.hpp"
#include "client/terminal/interrupt.hpp"

namespace cuckood::bench {
namespace {

enum ExitStatus { kDone = 0, kOverLimit = 1, kBadUsage = 2, kFailed = 3 };

void write_report(const std::string& path, const std::string& text,
                  std::ios::openmode mode = std::ios::trunc) {
  std::ofstream file;
  if (path != "-") file.open(path, mode);
  std::ostream& out = path == "-" ? std::cout : file;
  out << text << std::flush;
  if (path != "-") file.close();  // Some file systems report a full disk only now.
  if (!out) {
    throw std::system_error{errno, std::generic_category(), "cannot write " + client::quote(path)};
  }
}

ExitStatus status_of(const Settings& settings, const std::vector<ServerResult>& results) {
  ExitStatus status = kDone;
  for (const ServerResult& result : results) {
    if (has_failures(settings, result)) return kFailed;
    if (!result.summary.kept_limit) status = kOverLimit;
  }
  return status;
}

ExitStatus measure(const Settings& settings) {
  client::catch_interrupts();
  const std::vector<ServerResult> results = run_experiment(settings);
  const bool output_taken = settings.json_path == "-" || settings.html_path == "-";
  (output_taken ? std::cerr : std::cout) << text_report(settings, results) << std::flush;
  if (!settings.json_path.empty()) write_report(settings.json_path, json_report(settings, results));
  if (!settings.html_path.empty()) write_report(settings.html_path, html_report(settings, results));
  return status_of(settings, results);
}

ExitStatus run_program(int argc, const char* const* argv) {
  ExitStatus status_on_error = kBadUsage;
  try {
    const std::optional<Settings> settings = parse_options(argc, argv);
    if (!settings) return kDone;
    // A path that cannot be written should be known before the run, not after it.
    for (const std::string& path : {settings->json_path, settings->html_path}) {
      if (!path.empty()) write_report(path, "", std::ios::app);
    }
    status_on_error = kFailed;
    return measure(*settings);
  } catch (const std::exception& error) {
    std::cerr << "cuckoo-bench: " << error.what() << '\n';
    return status_on_error;
  }
}

}  // namespace
}  // namespace cuckood::bench

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);  // A trace on standard input is otherwise read byte by byte.
  const auto status = cuckood::bench::run_program(argc, argv);
  if (std::cout.flush() || status == cuckood::bench::kBadUsage) return status;
  std::cerr << "cuckoo-bench: cannot write to standard output\n";
  return cuckood::bench::kFailed;
}
