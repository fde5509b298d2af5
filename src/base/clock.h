#pragma once

#include <chrono>

namespace braid {

using Duration = std::chrono::nanoseconds;
using Time = std::chrono::time_point<std::chrono::steady_clock, Duration>;

inline Time read_clock() { return std::chrono::steady_clock::now(); }

inline double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace braid
