#pragma once

#include <unistd.h>

#include <iostream>
#include <string>

namespace cuckood::client {

// A line on standard error that is drawn over and over, if that is a terminal.
class ProgressLine {
 public:
  ~ProgressLine() { clear(); }

  void draw(const std::string& text) {
    is_drawn_ = is_visible;
    if (is_visible) std::cerr << kClear + text << std::flush;
  }
  void clear() {
    if (is_drawn_) std::cerr << kClear << std::flush;
    is_drawn_ = false;
  }

  const bool is_visible = ::isatty(STDERR_FILENO) != 0;

 private:
  static constexpr const char* kClear = "\r\x1b[K";

  bool is_drawn_ = false;
};

}  // namespace cuckood::client
