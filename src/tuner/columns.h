// Reads single cells, for the files of rules and of measurements. Each throws a usage error that names the column.
#pragma once

#include <optional>
#include <span>

#include "tuner/rule.h"

namespace braid::tuner {

constexpr uint64_t kMostChannels = 1024;

/// Its place among the names, in any case and with or without `_`.
std::optional<int> find_name(std::span<const std::string_view> names, std::string_view text);

int read_one_name(std::string_view column, std::span<const std::string_view> names, std::string_view cell);
/// That, or `*` for kAny.
int read_name(std::string_view column, std::span<const std::string_view> names, std::string_view cell);
uint64_t read_size(std::string_view column, std::string_view cell);
/// One whole number up to `most`, or `*` or `-1` for any.
Range read_count(std::string_view column, std::string_view cell, uint64_t most = INT32_MAX);
/// That, or `2-16`, or `2-*`.
Range read_counts(std::string_view column, std::string_view cell);
/// 0 where it is left to the library.
int read_channels(std::string_view cell);

inline bool is_wildcard(std::string_view cell) { return cell == "*" || cell == "-1" || cell == "-1.0"; }

}  // namespace braid::tuner
