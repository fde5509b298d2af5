#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/session/control.h"

namespace braid::control {

/// One line of JSON.
std::string encode(const ControlPacket& packet);
std::optional<ControlPacket> decode(std::string_view line);

}  // namespace braid::control
