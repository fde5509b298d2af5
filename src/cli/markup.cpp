#include "cli/markup.h"

#include <string_view>

#include "base/format.h"
#include "base/text.h"
#include "cli/json_text.h"

namespace braid::cli {

std::string escaped(const std::string& text) {
  constexpr std::string_view kSpecial = "<>&\"'";
  std::string result;
  for (const char c : Json::parse(dump(printable(text))).get<std::string>())
    result += kSpecial.find(c) == std::string_view::npos ? std::string(1, c) : formatted("&#{};", static_cast<int>(c));
  return result;
}

}  // namespace braid::cli
