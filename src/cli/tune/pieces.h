// Takes a job's output apart by who wrote it.
#pragma once

#include <string_view>
#include <vector>

namespace braid::cli {

struct Piece {
  std::string_view writer;  ///< The launcher's tag for it, if there is one.
  std::vector<std::string_view> words;
};

/// A line can have several: Open MPI and MPICH tag each write, and nccl-tests writes a row in parts.
std::vector<Piece> pieces_of(std::string_view line);

}  // namespace braid::cli
