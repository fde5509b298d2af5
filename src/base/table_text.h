// Text files and the tables in them, as editors and spreadsheets save them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace braid {

enum class Pipes { refused, allowed };

/// Throws a usage error that starts with the path if the file cannot be read, is not text, or is beyond the limit.
std::string read_text(const std::string& path, size_t limit, Pipes pipes);

/// Hands out lines without their ends, which are LF, CRLF or CR, and without a byte-order mark.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  bool next(std::string_view& line);
  /// Of the last line handed out, from 1.
  size_t number() const { return number_; }

 private:
  std::string_view rest_;
  size_t number_ = 0;
};

/// The cells between commas, semicolons or tabs, without blanks or quotes around them. A comment from `#` on, empty
/// cells at either end, and any cells beyond the first 64 are left out.
std::vector<std::string_view> cells_of(std::string_view line);

/// In lower case and without blanks, `_` or `-`, so that `All_Reduce` is `allreduce`.
std::string squeezed(std::string_view name);

}  // namespace braid
