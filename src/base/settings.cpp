#include "base/settings.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/aliases.h"
#include "base/error.h"
#include "base/ip_address.h"
#include "base/number.h"
#include "base/port_range.h"
#include "base/text.h"

namespace braid {
namespace {

using Type = Setting::Type;

constexpr size_t kLongestName = 80;

struct Unit {
  Type type;
  std::string_view suffix;
  double scale;
};

constexpr Unit kUnits[] = {
    {Type::count, "", 1},          {Type::duration, "us", 1e3}, {Type::duration, "ms", 1e6},
    {Type::duration, "s", 1e9},    {Type::duration, "m", 60e9}, {Type::duration, "min", 60e9},
    {Type::duration, "h", 3600e9},
};

std::optional<double> parse_number(Type type, std::string_view text) {
  if (type == Type::size) return parse_size(text);
  double number = 0;
  const char* end = text.data() + text.size();
  const bool hex = type == Type::count && lower_case(text).starts_with("0x");
  if (uint64_t whole = 0; hex) {
    const auto [rest, error] = std::from_chars(text.data() + 2, end, whole, 16);
    return error == std::errc() && rest == end ? std::optional(static_cast<double>(whole)) : std::nullopt;
  }
  const auto [rest, error] = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  if (error != std::errc() || (type == Type::count && number != std::floor(number))) return {};
  const std::string suffix = lower_case(trimmed({rest, end}));
  for (const Unit& unit : kUnits)
    if (unit.type == type && unit.suffix == suffix) return number * unit.scale;
  return {};
}

bool assign(const Setting& setting, std::string_view text, std::optional<uint64_t>& value) {
  const auto number = parse_number(setting.type, text);
  const bool in_range =
      number >= parse_number(setting.type, setting.lowest()) && number <= parse_number(setting.type, setting.highest());
  if (in_range) value = std::llround(*number);
  return in_range;
}

bool assign(const Setting& setting, std::string_view text, std::string& value) {
  if (setting.type == Type::text || (setting.type == Type::subnet && parse_subnet(std::string(text)))) value = text;
  if (setting.type == Type::ports && PortRange::parse(text)) value = text;
  for (const std::string_view choice : setting.range)
    if (lower_case(choice) == lower_case(text)) value = choice;
  return !value.empty();
}

/// NCCL reads a number as strtoll does, whatever follows it. Returns whether the text is just a number in the range.
bool assign_as_owner(const Setting& setting, const std::string& text, std::optional<uint64_t>& value) {
  char* rest = nullptr;
  errno = 0;
  int64_t number = std::strtoll(text.c_str(), &rest, 0);
  if (errno == ERANGE) return false;
  const int64_t lowest = parse_all<int64_t>(setting.lowest()).value_or(0);
  const int64_t highest = parse_all<int64_t>(setting.highest()).value_or(0);
  const bool usual = number >= lowest && number <= highest;
  if (!usual && setting.beyond != nullptr) number = setting.beyond(number, highest);
  if (number >= lowest && number <= highest) value = number;
  return usual && *rest == '\0';
}

bool assign_as_owner(const Setting& setting, const std::string& text, std::string& value) {
  return assign(setting, text, value);
}

std::string text_of(const std::optional<uint64_t>& value) { return value ? std::to_string(*value) : "unset"; }
std::string text_of(const std::string& value) { return value.empty() ? "unset" : value; }

template <class Value>
void parse_one(const Setting& setting, const std::string& text, Value& value, std::vector<std::string>& warnings) {
  if (!setting.preset.empty()) assign(setting, setting.preset, value);
  if (text.empty()) return;
  if (setting.ours()) {
    value = {};
    if (assign(setting, text, value)) return;
    throw Error(Fault::usage, "{}={:.80} is not valid; set it to {}, or unset it", setting.name, text,
                setting.accepts());
  }
  if (!assign_as_owner(setting, text, value))
    warnings.push_back(formatted("{}={:.80} is not valid, and counts as {}; set it to {}, or unset it", setting.name,
                                 text, text_of(value), setting.accepts()));
}

/// Site modules and job scripts set these only where there is such a network.
std::string sign_of_rdma(const Environment& environment, const Settings& settings) {
  const std::string providers = lower_case(settings.provider);
  for (const std::string& provider : split(providers.starts_with('^') ? "" : providers, ','))
    if (provider == "cxi" || provider == "efa" || provider.starts_with("verbs")) return "FI_PROVIDER";
  if (*settings.ib_disable == 0 && !settings.ib_hca.empty() && !settings.ib_hca.starts_with('^')) return "NCCL_IB_HCA";
  if (*settings.ib_disable == 0 && settings.ib_gid_index) return "NCCL_IB_GID_INDEX";
  for (const auto& [name, value] : environment)
    for (const char* prefix : {"FI_CXI_", "FI_EFA_", "SLINGSHOT_"})
      if (name.starts_with(prefix) && !value.empty()) return name.substr(0, kLongestName);
  return {};
}

}  // namespace

std::string Setting::accepts() const {
  switch (type) {
    case Type::text:
      return "text";
    case Type::subnet:
      return "a subnet such as 10.1.0.0/16";
    case Type::ports:
      return "a range of ports such as 20000-20099";
    case Type::choice:
      return formatted("one of {}", fmt::join(range, ", "));
    case Type::count:
      return formatted("a whole number from {} to {}", lowest(), highest());
    case Type::size:
      return formatted("a size from {} to {}", lowest(), highest());
    case Type::duration:
      return formatted("a time with its unit, from {} to {}", lowest(), highest());
  }
  return {};
}

std::string_view Setting::given(const Environment& environment) const {
  const std::string_view bare = bare_value(environment, name);
  return bare == neutral ? std::string_view() : bare;
}

Settings parse_settings(const Environment& environment) {
  Settings settings{.warnings = odd_aliases(environment)};
  for (const Setting& setting : setting_table()) {
    const Alias* alias = alias_for(setting.name, environment);
    const std::string text = alias != nullptr ? alias->value(environment) : std::string(setting.given(environment));
    std::visit([&](auto field) { parse_one(setting, text, settings.*field, settings.warnings); }, setting.field);
  }
  settings.mover_by_alias = alias_for("BRAID_MOVER", environment) != nullptr;
  settings.socket_ifname_by_alias = alias_for("NCCL_SOCKET_IFNAME", environment) != nullptr;
  settings.sign_of_rdma = sign_of_rdma(environment, settings);
  return settings;
}

std::vector<std::string> misspelt_settings(const Environment& environment) {
  std::vector<std::string> warnings;
  for (const auto& entry : environment) {
    // Not only at the start: nccl.conf lines arrive with any blanks, byte-order mark or `export` before the name.
    const std::string name = lower_case(entry.first.substr(0, kLongestName));
    const size_t start = name.find("braid_");
    if (start == std::string::npos) continue;
    if (name.find('#') < start) continue;  // NCCL exports indented comments too, and before 2.26 all of them.
    if (start > 0 && (std::isalnum(static_cast<unsigned char>(name[start - 1])) != 0 || name[start - 1] == '_'))
      continue;
    const auto distance = [&](const Setting& setting) {
      return edit_distance(name.substr(start), lower_case(setting.name));
    };
    const Setting& nearest = *std::ranges::min_element(setting_table(), {}, distance);
    if (nearest.name != entry.first)
      warnings.push_back(formatted("{:?} is not a setting and has no effect; did you mean {}?",
                                   entry.first.substr(0, kLongestName), nearest.name));
  }
  return warnings;
}

std::vector<std::string> unused_settings(const Environment& environment, bool on_verbs) {
  constexpr std::string_view kOfVerbs[] = {"NCCL_IB_", "NCCL_IBVERBS_", "NCCL_GDR_FLUSH_", "RCCL_IB_",
                                           "RCCL_GDR_FLUSH_"};
  constexpr std::string_view kOfSockets[] = {"NCCL_NSOCKS_PERTHREAD",    "NCCL_SOCKET_NTHREADS", "NCCL_SOCKET_INLINE",
                                             "NCCL_SOCKET_MIN_TASKSIZE", "NCCL_SOCKET_RCVBUF",   "NCCL_SOCKET_SNDBUF"};
  std::vector<std::string> names;
  for (const auto& entry : environment) {
    const std::string& name = entry.first;
    const bool of_verbs =
        std::ranges::any_of(kOfVerbs, [&](std::string_view start) { return name.starts_with(start); });
    const bool read = std::ranges::count(setting_table(), name, &Setting::name) > 0;
    const bool used = read && (on_verbs || name == "NCCL_IB_DISABLE");
    if ((of_verbs && !used) || std::ranges::count(kOfSockets, name) > 0 || is_unused_alias(name, environment))
      names.push_back(name);
  }
  return names;
}

}  // namespace braid
