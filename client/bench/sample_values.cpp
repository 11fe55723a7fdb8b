#include "client/bench/sample_values.hpp"

#include <fmt/format.h>

#include <array>
#include <fstream>
#include <set>

#include "client/bench/settings.hpp"
#include "client/library/text.hpp"

namespace cuckood::bench {

SampleValues::SampleValues(const std::filesystem::path& path) {
  if (std::error_code unknown; std::filesystem::is_directory(path, unknown)) {
    // In order, so that a later run gives each key the same value.
    std::set<std::filesystem::path> files;
    for (std::filesystem::recursive_directory_iterator entry{path}, end; entry != end; ++entry) {
      if (entry->path().filename().native().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (entry->is_regular_file()) {
        files.insert(entry->path());
      }
    }
    for (const std::filesystem::path& file : files) add(read(file));
  } else {
    add_lines(read(path));
  }
  if (places_.empty()) throw std::runtime_error{"it has no values"};
}

std::string_view SampleValues::read(const std::filesystem::path& file) {
  std::ifstream input{file, std::ios::binary};
  if (!input) throw std::runtime_error{std::generic_category().message(errno)};
  const std::size_t start = bytes_.size();
  for (std::array<char, 1 << 16> piece; input.read(piece.data(), piece.size()).gcount() != 0;) {
    bytes_.append(piece.data(), input.gcount());
    if (bytes_.size() > kMaxBytes) throw std::runtime_error{"it is over 4 GiB; take a sample"};
  }
  if (input.bad()) throw std::runtime_error{"it cannot be read to its end"};
  return std::string_view{bytes_}.substr(start);
}

void SampleValues::add(std::string_view value) {
  if (value.size() > kMaxBenchValueBytes) {
    throw std::runtime_error{fmt::format("a value is over {} MiB", kMaxBenchValueBytes >> 20)};
  }
  if (value.empty()) return;
  places_.push_back({static_cast<std::size_t>(value.data() - bytes_.data()), value.size()});
}

void SampleValues::add_lines(std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw std::runtime_error{"it is in UTF-16; save it as UTF-8"};
  if (text.starts_with("\x1F\x8B")) throw std::runtime_error{"it is compressed; unpack it"};
  text = client::without_byte_order_mark(text);
  // Beside LF, a lone CR is part of a binary value.
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  while (!text.empty()) {
    std::string_view line = client::take_until(text, line_end);
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!client::trim(line).empty()) add(line);
  }
}

double SampleValues::mean_bytes() const {
  double sum = 0;
  for (const Place& place : places_) sum += static_cast<double>(place.size);
  return sum / static_cast<double>(places_.size());
}

}  // namespace cuckood::bench
