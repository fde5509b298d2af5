#include "base/format.h"

namespace braid {

std::string format_list(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

void print_list(std::FILE* stream, fmt::string_view pattern, fmt::format_args arguments) {
  fmt::vprint(stream, pattern, arguments);
}

}  // namespace braid
