// The settings of aws-ofi-nccl that stand for one of braid's, so that a job script written for it runs unchanged.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.h"

namespace braid {

struct Alias {
  std::string_view name;
  std::string_view setting;
  std::string_view accepts;
  std::string_view meaning;
  /// Gives the setting's value: empty if braid has nothing like it, and missing if the text is not valid.
  std::optional<std::string> (*translate)(std::string_view text);

  /// The value that it gives its setting. Empty if it is not set or not valid, or braid has nothing like it.
  std::string value(const Environment& environment) const;
};

std::span<const Alias> alias_table();

/// The alias that speaks for a setting, or null. The setting itself wins.
const Alias* alias_for(std::string_view setting, const Environment& environment);

/// Whether this is an OFI_NCCL_ variable that has no effect.
bool is_unused_alias(std::string_view name, const Environment& environment);

/// A warning for each one whose value is not valid.
std::vector<std::string> odd_aliases(const Environment& environment);

}  // namespace braid
