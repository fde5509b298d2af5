// The process's environment, which other threads may be reading.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace braid {

using Environment = std::map<std::string, std::string, std::less<>>;

Environment read_environment();

/// A variable as it stands. Empty if it is not set.
std::string_view variable(const char* name);

/// A variable without blanks or quotes around it. Empty if it is not set.
std::string_view bare_value(const Environment& environment, std::string_view name);

/// Sets a variable unless it is set, even to nothing, and returns whether it did. Other threads may meanwhile call
/// getenv, walk environ, or call this from any module. Nothing is safe against their setenv.
/// A variable that braid set earlier, before an unload or when a back end was first opened, counts as set.
bool export_default(const char* name, const std::string& value);
/// The same, but in place of any value that it has.
void export_over(const char* name, const std::string& value);

}  // namespace braid
