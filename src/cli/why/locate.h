// A bad rail has two ends and a network between them. This finds which of the three explains a set of bad rails.
#pragma once

#include <cstddef>
#include <vector>

namespace braid::cli::why {

/// What is known of a NIC apart from its bad rails.
enum class Standing {
  sound,     ///< It works with others.
  unproved,  ///< It is not seen to.
  absent,    ///< Nor has its host answered.
  broken,    ///< There is other proof against it.
};

struct BadRail {
  size_t from = 0;
  size_t to = 0;
};

struct Location {
  std::vector<size_t> nics;   ///< One if it is at fault, two for the link between them, and more for a network.
  std::vector<size_t> rails;  ///< Those that it explains.
};

/// `standings` is by NIC. Every rail is explained at least once.
std::vector<Location> locate(const std::vector<BadRail>& rails, const std::vector<Standing>& standings);

}  // namespace braid::cli::why
