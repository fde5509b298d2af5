#include "cli/tune/records.h"

#include <algorithm>

#include "base/error.h"
#include "base/table_text.h"

namespace braid::cli {
namespace {

constexpr size_t kLatestHeader = 50;

Header squeeze_all(const std::vector<std::string_view>& cells) {
  Header names;
  for (const std::string_view cell : cells) names.push_back(squeezed(cell));
  return names;
}

Header headings_of(std::string_view line, const std::vector<std::string_view>& cells) {
  // A column may be headed `#wrong`, as in the tables of nccl-tests. That is no comment.
  if (const size_t mark = line.find("#wrong"); mark != std::string_view::npos) {
    const std::string unmarked = std::string(line).erase(mark, 1);
    return squeeze_all(cells_of(unmarked));
  }
  return squeeze_all(cells);
}

}  // namespace

std::string_view cell_in(const Record& record, std::string_view column) {
  const auto found = record.find(column);
  return found == record.end() ? std::string_view() : found->second;
}

bool read_records(const std::string& file, std::string_view text, std::initializer_list<std::string_view> required,
                  const std::function<void(const Record&)>& take, void (*mend)(Header&, size_t cells)) {
  Header header;
  Lines lines(text);
  for (std::string_view line; lines.next(line) && (!header.empty() || lines.number() <= kLatestHeader);) {
    const std::vector<std::string_view> cells = cells_of(line);
    if (Header names = headings_of(line, cells);
        std::ranges::all_of(required, [&](std::string_view name) { return std::ranges::count(names, name) > 0; })) {
      header = std::move(names);
      continue;
    }
    if (header.empty() || cells.empty()) continue;
    if (mend != nullptr) mend(header, cells.size());
    try {
      if (cells.size() > header.size())
        throw Error(Fault::usage,
                    "the row has {} columns and the header {}; write numbers with a point and no separator",
                    cells.size(), header.size());
      Record record;
      for (size_t i = 0; i < header.size(); ++i) record[header[i]] = i < cells.size() ? cells[i] : "";
      take(record);
    } catch (const Error& error) {
      throw Error(Fault::usage, "{}:{}: {}", file, lines.number(), error.what());
    }
  }
  return !header.empty();
}

}  // namespace braid::cli
