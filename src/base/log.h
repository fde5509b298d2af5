#pragma once

#include <exception>
#include <string>
#include <utility>

#include "base/format.h"

namespace braid::log {

enum class Level { warning, info };

using Sink = void (*)(Level level, const char* line);

/// Lines are dropped until a sink is set.
void set_sink(Sink sink);
/// For a module, which has its own copy of this file.
Sink sink();

/// Writes one line. Control characters, which a peer or a setting may have supplied, become `?`.
void write(Level level, std::string line);
/// Warns of an exception, with the limit that may be behind it, even with no memory left. An empty message is not
/// written.
void write(const std::exception& error) noexcept;

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, formatted(format, std::forward<Args>(args)...));
}

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, formatted(format, std::forward<Args>(args)...));
}

}  // namespace braid::log
