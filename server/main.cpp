#include <cstdlib>

#include "server/app/run.hpp"
#include "server/os/log.hpp"
#include "server/os/process.hpp"

int main(int argc, char** argv) {
  using namespace cuckood::server;
  try {
    fill_standard_streams();
    start_log();
    auto options = parse_options({argv, argv + argc});
    return options ? run_server(std::move(*options)) : EXIT_SUCCESS;
  } catch (const std::exception& error) {
    write_log(Level::kError, error.what());
    return EXIT_FAILURE;
  }
}
