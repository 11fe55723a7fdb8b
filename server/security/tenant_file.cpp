#include "server/security/tenant_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "server/config/quantity.hpp"
#include "server/config/sizing.hpp"
#include "server/config/values.hpp"
#include "store/base/key.hpp"

namespace cuckood::server {
namespace {

template <class... Arguments>
StartError mistake(const toml::source_region& place, fmt::format_string<Arguments...> text,
                   Arguments&&... arguments) {
  return StartError{fmt::format("line {}: {}", place.begin.line,
                                fmt::format(text, std::forward<Arguments>(arguments)...))};
}

using Field = std::pair<const toml::key*, const toml::node*>;

// In the order of the file, so that the later of two lines that clash is blamed.
std::vector<Field> fields_of(const toml::table& table) {
  std::vector<Field> fields;
  for (const auto& [key, value] : table) fields.emplace_back(&key, &value);
  std::ranges::sort(fields, {},
                    [](const Field& field) { return field.first->source().begin.line; });
  return fields;
}

// One string stands for a list of one.
std::vector<const toml::value<std::string>*> strings_of(const Field& field) {
  const auto [key, value] = field;
  if (value->is_string()) return {value->as_string()};
  const toml::array* array = value->as_array();
  if (array == nullptr || !(array->empty() || array->is_homogeneous<std::string>()))
    throw mistake(key->source(), R"({} takes a list of strings, such as ["a", "b"])", key->str());
  std::vector<const toml::value<std::string>*> strings;
  for (const toml::node& each : *array) strings.push_back(each.as_string());
  return strings;
}

class TenantFileReader {
 public:
  TenantFileReader(std::size_t memory_bytes, const TenantFile::IsUser& is_user)
      : memory_bytes_{memory_bytes}, is_user_{is_user} {}

  TenantFile read(const toml::table& top) && {
    for (const Field& field : fields_of(top)) {
      const std::string name = lowered(field.first->str());
      if (name == "admins") {
        std::ranges::move(users_of(field), std::back_inserter(file_.admins));
      } else if (name == "tenants" && field.second->is_table()) {
        for (const Field& tenant : fields_of(*field.second->as_table())) read_tenant(tenant);
      } else {
        throw mistake(field.first->source(), "expected admins = [...] or [tenants.NAME], not {}",
                      in_quotes(field.first->str()));
      }
    }
    if (file_.tenants.empty()) throw StartError{"it has no [tenants.NAME] section"};
    return std::move(file_);
  }

 private:
  [[nodiscard]] std::vector<std::string> users_of(const Field& field) const {
    std::vector<std::string> users;
    for (const auto* user : strings_of(field)) {
      if (!is_user_(users.emplace_back(trimmed(user->get()))))
        throw mistake(user->source(), "{} is not among the users", in_quotes(user->get()));
    }
    return users;
  }

  void read_tenant(const Field& section) {
    const toml::source_region& place = section.first->source();
    const std::string name{section.first->str()};
    const auto is_plain = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '-';
    };
    if (name.empty() || name.size() > TenantFile::kMaxNameBytes ||
        !std::ranges::all_of(name, is_plain)) {
      throw mistake(place, "a tenant's name takes 1 to {} letters, digits, _ or -, not {}",
                    TenantFile::kMaxNameBytes, in_quotes(name));
    }
    if (!section.second->is_table())
      throw mistake(place, "{0} should be a section, [tenants.{0}]", name);
    if (file_.tenants.size() == store::kMaxTenants - 1)
      throw mistake(place, "there may be at most {} tenants", file_.tenants.size());

    store::TenantSpec& tenant = file_.tenants.emplace_back(store::TenantSpec{name});
    for (const Field& field : fields_of(*section.second->as_table())) read_field(field, tenant);
    if (!tenant.prefixes.empty()) return;
    if (const auto [first, is_new] = owners_.emplace("", name); !is_new) {
      throw mistake(place, "{} and {} both have no prefixes, but only one can have every other key",
                    first->second, name);
    }
  }

  void read_field(const Field& field, store::TenantSpec& tenant) {
    const std::string name = lowered(field.first->str());
    if (name == "prefixes") return read_prefixes(field, tenant);
    if (name == "reserve") return read_reserve(field, tenant);
    if (name == "admins")
      throw mistake(field.first->source(), "admins must come before the first [tenants.NAME]");
    if (name != "users" && name != "readers") {
      throw mistake(field.first->source(),
                    "a tenant has prefixes, reserve, users and readers, not {}",
                    in_quotes(field.first->str()));
    }
    for (const std::string& user : users_of(field))
      file_.grants.push_back({user, tenant.name, name == "users"});
  }

  void read_prefixes(const Field& field, store::TenantSpec& tenant) {
    for (const auto* each : strings_of(field)) {
      const std::string& prefix = each->get();
      if (prefix.empty() || prefix.size() > store::kMaxKeyBytes) {
        throw mistake(each->source(), "a prefix has 1 to {} bytes; for every other key, give none",
                      store::kMaxKeyBytes);
      }
      // Either would quietly leave the keys to another tenant.
      if (prefix.find_first_of(" \t") != std::string::npos)
        throw mistake(each->source(), R"(the prefix {} has a space; list several as ["a", "b"])",
                      in_quotes(prefix));
      if (prefix.ends_with('*'))
        throw mistake(each->source(), "{} is a prefix and not a pattern; leave out the *",
                      in_quotes(prefix));
      if (const auto [first, is_new] = owners_.emplace(prefix, tenant.name); !is_new) {
        throw mistake(each->source(), "the prefix {} already belongs to {}", in_quotes(prefix),
                      first->second);
      }
      bytes_of_prefixes_ += prefix.size();
      if (++prefixes_ > TenantFile::kMaxPrefixes ||
          bytes_of_prefixes_ > TenantFile::kMaxBytesOfPrefixes) {
        throw mistake(each->source(), "there may be at most {} prefixes, of {} KiB in all",
                      TenantFile::kMaxPrefixes, TenantFile::kMaxBytesOfPrefixes / 1024);
      }
      tenant.prefixes.push_back(prefix);
    }
  }

  void read_reserve(const Field& field, store::TenantSpec& tenant) {
    const toml::source_region& place = field.first->source();
    const std::string text =
        field.second->value<int>() == 0 ? "0" : trimmed(field.second->value_or(""));
    const auto refusal = [&] {
      return mistake(
          place,
          R"(reserve takes a share such as "30%" or a size such as "512m", in quotes and with its unit)");
    };
    if (text.ends_with('%')) {
      const std::string number = trimmed(text.substr(0, text.size() - 1));
      const char* const end = number.data() + number.size();
      const auto [stop, error] = std::from_chars(number.data(), end, tenant.reserve_share);
      if (error != std::errc{} || stop != end || !(tenant.reserve_share >= 0)) throw refusal();
      tenant.reserve_share /= 100;
    } else if (text != "0") {
      if (text.empty() || std::isalpha(static_cast<unsigned char>(text.back())) == 0)
        throw refusal();
      tenant.reserve_bytes = read_quantity(fmt::format("line {}: reserve", place.begin.line), text,
                                           Measure::kBytes, {0, std::uint64_t{64} << 40});
    }
    reserved_ += tenant.reserve_share +
                 static_cast<double>(tenant.reserve_bytes) / static_cast<double>(memory_bytes_);
    constexpr double kRoundingError = 1e-9;
    if (reserved_ > 1 + kRoundingError) {
      throw mistake(place, "the reserves so far come to {:.5g}% of -m {}, which is over 100%",
                    100 * reserved_, memory_bytes_ / kMebibyte);
    }
  }

  const std::size_t memory_bytes_;
  const TenantFile::IsUser& is_user_;
  TenantFile file_;
  std::map<std::string, std::string> owners_;  // By prefix. The empty one is every other key.
  std::size_t prefixes_ = 0;
  std::size_t bytes_of_prefixes_ = 0;
  double reserved_ = 0;
};

}  // namespace

TenantFile TenantFile::parse(std::string_view text, std::size_t memory_bytes,
                             const IsUser& is_user) {
  try {
    return TenantFileReader{memory_bytes, is_user}.read(toml::parse(text));
  } catch (const toml::parse_error& error) {
    const std::string_view why = error.description();
    const bool has_stray_word = why.find("value") != why.npos;
    throw mistake(error.source(), "this is not TOML in UTF-8: {}{}", in_quotes(why),
                  has_stray_word ? R"(; text stands in straight quotes, as in "30%")" : "");
  }
}

}  // namespace cuckood::server
