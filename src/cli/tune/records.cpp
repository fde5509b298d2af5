#include "cli/tune/records.h"

#include <algorithm>

#include "base/error.h"
#include "base/table_text.h"

namespace braid::cli {
namespace {

constexpr size_t kLatestHeader = 50;

std::vector<std::string> headings_of(std::string_view line) {
  // rccl-tests heads a column `#wrong`, which is no comment.
  std::string text(line);
  if (const size_t mark = text.find("#wrong"); mark != std::string::npos) text.erase(mark, 1);
  std::vector<std::string> names;
  for (const std::string_view cell : cells_of(text)) names.push_back(squeezed(cell));
  return names;
}

}  // namespace

std::string_view cell_in(const Record& record, std::string_view column) {
  const auto found = record.find(column);
  return found == record.end() ? std::string_view() : found->second;
}

bool read_records(const std::string& file, std::string_view text, std::initializer_list<std::string_view> required,
                  const std::function<void(const Record&)>& take) {
  std::vector<std::string> header;
  Lines lines(text);
  for (std::string_view line; lines.next(line) && (!header.empty() || lines.number() <= kLatestHeader);) {
    if (std::vector<std::string> names = headings_of(line);
        std::ranges::all_of(required, [&](std::string_view name) { return std::ranges::count(names, name) > 0; })) {
      header = std::move(names);
      continue;
    }
    const std::vector<std::string_view> cells = cells_of(line);
    if (header.empty() || cells.empty()) continue;
    // Some builds of rccl-tests write the nodes in each row, and forget them in the header.
    if (cells.size() == header.size() + 1 && header.size() > 2 && header[0] == "numcycle" && header[2] == "ranks")
      header.insert(header.begin() + 2, "nodes");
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
