// Takes a job's output apart into the pieces that were written, and those into words.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

namespace braid::cli {

/// Calls `take` with each line. Open MPI tags each write, and nccl-tests writes a row in parts, so a line with several
/// tags is handed out as several, each behind the prefix of the first. The text lasts only for the call.
void for_each_piece(std::string_view text, const std::function<void(std::string_view)>& take);

/// Removes the first word from the text and returns it. Empty if there is none.
std::string_view take_word(std::string_view& text);

/// The words from `start` on, without the repeats of an MPICH tag that ends the prefix before them.
std::vector<std::string_view> words_of(std::string_view piece, size_t start);

}  // namespace braid::cli
