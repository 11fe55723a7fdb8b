#pragma once

#include <string_view>

namespace cuckood::server {

inline constexpr std::string_view kVersion = CUCKOOD_RELEASE;

}  // namespace cuckood::server
