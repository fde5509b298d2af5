// The stand-in is a correct net plugin on Unix sockets, unless STANDIN_DEFECT names one mistake for it to make.
#pragma once

#include <cstdlib>
#include <string_view>

namespace standin {

inline bool defect(std::string_view name) {
  static const char* const chosen = std::getenv("STANDIN_DEFECT");
  return chosen && name == chosen;
}

}  // namespace standin
