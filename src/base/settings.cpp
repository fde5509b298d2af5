#include "base/settings.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/aliases.h"
#include "base/error.h"
#include "base/number.h"
#include "base/text.h"

namespace braid {
namespace {

using Type = Setting::Type;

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
      number >= parse_number(setting.type, setting.range[0]) && number <= parse_number(setting.type, setting.range[1]);
  if (in_range) value = std::llround(*number);
  return in_range;
}

bool assign(const Setting& setting, std::string_view text, std::string& value) {
  if (setting.type == Type::text) value = text;
  for (const std::string_view choice : setting.range)
    if (lower_case(choice) == lower_case(text)) value = choice;
  return !value.empty();
}

}  // namespace

std::string Setting::accepts() const {
  switch (type) {
    case Type::text:
      return "text";
    case Type::choice:
      return formatted("one of {}", fmt::join(range, ", "));
    case Type::count:
      return formatted("a whole number from {} to {}", range[0], range[1]);
    case Type::size:
      return formatted("a size from {} to {}", range[0], range[1]);
    case Type::duration:
      return formatted("a time with its unit, from {} to {}", range[0], range[1]);
  }
  return {};
}

std::string_view Setting::given(const Environment& environment) const {
  const std::string_view bare = bare_value(environment, name);
  return bare == neutral ? std::string_view() : bare;
}

Settings parse_settings(const Environment& environment) {
  Settings settings;
  for (const Setting& setting : setting_table()) {
    const Alias* alias = alias_for(setting.name, environment);
    std::string text = alias != nullptr ? alias->value(environment) : std::string(setting.given(environment));
    settings.mover_by_alias |= alias != nullptr && setting.name == "BRAID_MOVER";
    if (text.empty()) text = setting.preset;
    if (text.empty()) continue;
    if (!std::visit([&](auto field) { return assign(setting, text, settings.*field); }, setting.field))
      throw Error(Fault::usage, "{}={:.80} is not valid; set it to {}, or unset it", setting.name, text,
                  setting.accepts());
  }
  return settings;
}

std::vector<std::string> misspelt_settings(const Environment& environment) {
  constexpr size_t kLongestName = 80;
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

}  // namespace braid
