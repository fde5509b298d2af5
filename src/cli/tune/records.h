// Tables whose header names their columns.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace braid::cli {

/// The squeezed names of the columns.
using Header = std::vector<std::string>;
/// A row's cells, by those names.
using Record = std::map<std::string, std::string, std::less<>>;

/// Empty if it has none.
std::string_view cell_in(const Record& record, std::string_view column);

/// Looks among the first lines for a header with all of the `required` columns, and returns false if there is none.
/// Otherwise calls `take` with each row after it, and puts the file and line before any error. `mend` may first
/// fit the header to a row of so many cells.
bool read_records(const std::string& file, std::string_view text, std::initializer_list<std::string_view> required,
                  const std::function<void(const Record&)>& take, void (*mend)(Header&, size_t cells) = nullptr);

}  // namespace braid::cli
