#pragma once

#include <cstdint>
#include <optional>

#include "base/number.h"
#include "base/text.h"

namespace braid {

struct PortRange {
  /// Reads "20000-20099", iptables' "20000:20099", or one port.
  static std::optional<PortRange> parse(std::string_view text) {
    const size_t dash = text.find_first_of("-:");
    const auto first = parse_all<uint16_t>(trimmed(text.substr(0, dash)));
    const auto last = dash == std::string_view::npos ? first : parse_all<uint16_t>(trimmed(text.substr(dash + 1)));
    if (!first || !last || *first == 0 || *first > *last) return {};
    return PortRange{*first, *last};
  }

  uint16_t first = 0;
  uint16_t last = 0;
};

}  // namespace braid
