#pragma once

#include <string>

namespace braid::cli {

/// Any bytes as text in HTML or SVG, between tags or in a quoted attribute. The result is UTF-8.
std::string escaped(const std::string& text);

}  // namespace braid::cli
