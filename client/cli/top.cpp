#include "client/cli/top.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "client/cli/dashboard.hpp"
#include "client/library/text.hpp"

namespace cuckood::cli {
namespace {

using Clock = std::chrono::steady_clock;

volatile std::sig_atomic_t signalled = 0;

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
  for (auto now = Clock::now(); now < deadline && signalled == 0; now = Clock::now()) {
    pollfd keyboard{read_keys ? STDIN_FILENO : -1, POLLIN, 0};
    const auto wait = ceil<std::chrono::milliseconds>(deadline - now);
    if (::poll(&keyboard, 1, static_cast<int>(wait.count())) <= 0) continue;
    char key = 0;
    if (::read(STDIN_FILENO, &key, 1) <= 0 || key == 'q' || key == 'Q') return false;
  }
  return signalled == 0;
}

client::Result<Statistics> read_figures(client::Client& server) {
  auto figures = server.stats();
  if (!figures || !figures->contains("cuckood_version")) return figures;
  if (const auto hot_keys = server.stats("hotkeys"))
    figures.value.insert(hot_keys->begin(), hot_keys->end());
  return figures;
}

}  // namespace

client::Outcome run_top(client::Client& server, const std::string& address, client::Nanos interval,
                        std::optional<std::uint64_t> screens) {
  Dashboard dashboard{address};
  auto reading = read_figures(server);
  if (!reading) return reading;
  auto read_at = Clock::now();
  const std::string first_screen = dashboard.next_screen(*reading, read_at.time_since_epoch());

  for (const int signal : {SIGINT, SIGTERM, SIGQUIT})
    std::signal(signal, [](int) { signalled = 1; });
  const bool live = !screens && ::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0;
  std::optional<FullScreen> full_screen;
  const std::string hint = "q to quit";
  if (live) {
    full_screen.emplace();
    FullScreen::draw(first_screen + hint);
  }
  for (std::uint64_t shown = 0; shown != screens && wait_until(read_at + interval, live); ++shown) {
    reading = read_figures(server);
    read_at = Clock::now();
    if (!reading && !live) return reading;
    const std::string screen = reading ? dashboard.next_screen(*reading, read_at.time_since_epoch())
                                       : address + ": " + reading.message + "; still trying\n";
    if (live) {
      FullScreen::draw(screen + hint);
    } else if (!(std::cout << (shown > 0 ? "\n" : "") << screen << std::flush)) {
      break;
    }
  }
  return {};
}

}  // namespace cuckood::cli
