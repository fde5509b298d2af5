#pragma once

#include <string>
#include <string_view>

namespace braid::cli {

/// To stdout if the path is empty. A file is replaced at once, so that no job ever reads half of it.
void write_output(const std::string& path, std::string_view text);

/// So that a slip in a file's name does not cost a whole run on many hosts. An empty path passes.
void require_writable(const std::string& path);

}  // namespace braid::cli
