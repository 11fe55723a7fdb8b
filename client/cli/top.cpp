#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <future>
#include <iostream>

#include "client/cli/commands.hpp"
#include "client/cli/dashboard.hpp"
#include "client/terminal/interrupt.hpp"
#include "client/terminal/table.hpp"

namespace cuckood::cli {
namespace {

using Clock = std::chrono::steady_clock;

// The terminal's alternate screen, with keys delivered as they are pressed. Restored on leaving.
class FullScreen {
 public:
  FullScreen() {
    ::tcgetattr(STDIN_FILENO, &saved_);
    termios unbuffered = saved_;
    unbuffered.c_lflag &= ~(ICANON | ECHO);
    // Suspending would hand the shell a terminal that is still in this state.
    unbuffered.c_cc[VSUSP] = _POSIX_VDISABLE;
    ::tcsetattr(STDIN_FILENO, TCSANOW, &unbuffered);
    std::cout << "\x1b[?1049h\x1b[?25l\x1b[?7l";  // Alternate screen, no cursor, no wrapping.
  }
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen() {
    std::cout << "\x1b[?7h\x1b[?25h\x1b[?1049l" << std::flush;
    ::tcsetattr(STDIN_FILENO, TCSANOW, &saved_);
  }

  // The first line is in bold, and lines that do not fit are left out.
  static void draw(std::string_view screen) {
    winsize size{};
    ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    std::string frame = "\x1b[H\x1b[1m";
    for (int row = 0; !screen.empty() && (size.ws_row == 0 || row < size.ws_row); ++row) {
      frame.append(row > 0 ? "\n" : "")
          .append(client::take_until(screen, '\n'))
          .append("\x1b[m\x1b[K");
    }
    std::cout << frame << "\x1b[J" << std::flush;
  }

 private:
  termios saved_{};
};

// Returns false if the user wants to leave.
bool wait_until(Clock::time_point deadline, bool read_keys) {
  for (auto now = Clock::now(); now < deadline && !client::interrupted; now = Clock::now()) {
    pollfd keyboard{read_keys ? STDIN_FILENO : -1, POLLIN, 0};
    const auto wait = ceil<std::chrono::milliseconds>(deadline - now);
    if (::poll(&keyboard, 1, static_cast<int>(wait.count())) <= 0) continue;
    char key = 0;
    if (::read(STDIN_FILENO, &key, 1) <= 0 || key == 'q' || key == 'Q') return false;
  }
  return !client::interrupted;
}

// One server's part in the screens.
struct Watched {
  explicit Watched(const Node& watched) : node{watched} {}

  void read(bool in_full) {
    // Finding the prefixes costs the server far more than the rest.
    constexpr std::chrono::seconds kBetweenSurveys{10};
    figures = server.stats();
    read_at = Clock::now();
    if (!in_full || !figures || !figures->contains("cuckood_version")) return;
    if (prefixes.empty() || read_at - surveyed_at >= kBetweenSurveys) {
      prefixes = *server.stats("prefixes");
      surveyed_at = read_at;
    }
    for (const Statistics& more : {*server.stats("hotkeys"), *server.stats("curve"), prefixes})
      figures.value.insert(more.begin(), more.end());
  }

  const Node& node;
  const std::string address = client::escape(node.address);
  client::Client server = node.client();
  Dashboard dashboard{address};
  client::Result<Statistics> figures;
  Clock::time_point read_at;
  Statistics prefixes;
  Clock::time_point surveyed_at;
};

std::string next_screen(std::deque<Watched>& servers) {
  if (Watched& only = servers.front(); servers.size() == 1) {
    only.read(true);
    return only.figures ? only.dashboard.next_screen(*only.figures, only.read_at.time_since_epoch())
                        : only.address + ": " + only.figures.message + "; still trying\n";
  }
  // All at once, so that one that hangs does not hold up the others.
  std::vector<std::future<void>> readings;
  readings.reserve(servers.size());
  for (Watched& each : servers)
    readings.push_back(std::async(std::launch::async, &Watched::read, &each, false));
  readings.clear();
  client::Table table{Dashboard::row_headings()};
  std::string troubles;
  for (Watched& each : servers) {
    table.push_back(each.dashboard.next_row(*each.figures, each.read_at.time_since_epoch()));
    if (!each.figures) troubles += each.address + ": " + each.figures.message + '\n';
  }
  return client::format_table(table) + troubles;
}

}  // namespace

// On a terminal it redraws in place, and outlives a restart of the servers.
ExitStatus run_top(const Arguments& arguments) {
  std::deque<Watched> servers{arguments.nodes.begin(), arguments.nodes.end()};
  const auto is_any_up = [&] {
    return std::ranges::any_of(servers, [](const Watched& each) { return !each.figures.failed(); });
  };
  const auto outcome = [&] {
    ExitStatus status = kDone;
    for (const Watched& each : servers)
      status = std::max(status, status_of(each.figures, each.node));
    return status;
  };
  const std::string first_screen = next_screen(servers);
  if (!is_any_up()) return outcome();

  client::catch_interrupts();
  const bool live = !arguments.limit && ::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0;
  std::optional<FullScreen> full_screen;
  const std::string hint = "q to quit";
  if (live) {
    full_screen.emplace();
    FullScreen::draw(first_screen + hint);
  }
  for (std::uint64_t shown = 0;
       shown != arguments.limit && wait_until(Clock::now() + arguments.interval, live); ++shown) {
    const std::string screen = next_screen(servers);
    if (live) {
      FullScreen::draw(screen + hint);
    } else if (!is_any_up() || !(std::cout << (shown > 0 ? "\n" : "") << screen << std::flush)) {
      break;
    }
  }
  return live ? kDone : outcome();
}

}  // namespace cuckood::cli
