#include "tuner/rule_file.h"

#include <algorithm>
#include <mutex>

#include "base/digest.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/lasting.h"
#include "base/number.h"
#include "base/table_text.h"
#include "tuner/columns.h"

namespace braid::tuner {
namespace {

struct Column {
  std::string_view name;
  std::string_view hint;  ///< What any heading for it has in it.
};

constexpr Column kColumns[] = {{"collective", "coll"}, {"min_bytes", "min"},    {"max_bytes", "max"},
                               {"algorithm", "alg"},   {"protocol", "proto"},   {"channels", "chan"},
                               {"nNodes", "node"},     {"nRanks", "rank"},      {"numPipeOps", "pipe"},
                               {"regBuff", "reg"},     {"chunk_bytes", "chunk"}};
constexpr size_t kFewestColumns = 8;
/// NCCL rounds a chunk down to the protocol's grain, and does not check for 0.
constexpr Range kChunkBytes{4 << 10, 1 << 30};

bool heads(std::string_view cell, const Column& column) {
  return squeezed(cell).find(column.hint) != std::string::npos;
}

bool is_header(std::span<const std::string_view> cells) {
  return cells.size() >= kFewestColumns &&
         std::ranges::any_of(cells, [](auto cell) { return heads(cell, kColumns[1]); }) &&
         std::ranges::any_of(cells, [](auto cell) { return heads(cell, kColumns[4]); });
}

// The vendors' tuners go by position, so a file in another order would mean something else to them.
void check_header(std::span<const std::string_view> cells) {
  for (size_t i = 0; i < std::min(cells.size(), std::size(kColumns)); ++i)
    if (!heads(cells[i], kColumns[i]))
      throw Error(Fault::usage, "the header has {:?} as column {}, which must be {}; put the columns in order",
                  cells[i].substr(0, 40), i + 1, kColumns[i].name);
}

Range read_bytes(std::string_view min, std::string_view max) {
  // To the vendors' tuners -1 is the largest size here too, so the rule would never apply.
  const Range bytes{min == "*" ? 0 : read_size("min_bytes", min),
                    is_wildcard(max) ? UINT64_MAX : read_size("max_bytes", max)};
  if (bytes.low > bytes.high)
    throw Error(Fault::usage, "min_bytes is {}, which is above max_bytes, {}; swap them", bytes.low, bytes.high);
  return bytes;
}

uint32_t read_chunk(std::string_view cell) {
  if (is_wildcard(cell)) return 0;
  const uint64_t bytes = read_size("chunk_bytes", cell);
  if (!kChunkBytes.has(bytes))
    throw Error(Fault::usage, "chunk_bytes is {}; write a size from {} to {}, or -1", bytes, size_text(kChunkBytes.low),
                size_text(kChunkBytes.high));
  return bytes;
}

Rule read_rule(std::vector<std::string_view> cells, size_t line) {
  if (cells.size() < kFewestColumns || cells.size() > std::size(kColumns))
    throw Error(Fault::usage,
                "the line has {} column{}, but a rule has {} to {}, between commas, semicolons or tabs; start a title "
                "or comment with #",
                cells.size(), cells.size() == 1 ? "" : "s", kFewestColumns, std::size(kColumns));
  cells.resize(std::size(kColumns), "*");
  Rule rule{.line = line};
  rule.scope.collective = read_name("collective", kCollectives, cells[0]);
  rule.bytes = read_bytes(cells[1], cells[2]);
  rule.choice.algorithm = read_name("algorithm", kAlgorithms, cells[3]);
  rule.choice.protocol = read_name("protocol", kProtocols, cells[4]);
  rule.choice.channels = read_channels(cells[5]);
  rule.scope.nodes = read_counts("nNodes", cells[6]);
  rule.scope.ranks = read_counts("nRanks", cells[7]);
  rule.scope.pipe_ops = read_count("numPipeOps", cells[8]);
  rule.scope.registered = read_count("regBuff", cells[9], 1);
  rule.choice.chunk_bytes = read_chunk(cells[10]);
  return rule;
}

RuleFile load(const std::string& path) {
  RuleFile file{.path = path, .digest = "unreadable"};
  try {
    const std::string text = read_text(path, kMaxFileBytes, Pipes::refused);
    ParsedRules parsed = parse_rules(text);
    if (!parsed.errors.empty()) {
      file.error = formatted("{}:{}: {}", path, parsed.errors[0].line, parsed.errors[0].text);
      file.digest = digest_of(text);  // Another tuner may make something of it.
      return file;
    }
    file.rules = std::move(parsed.rules);
    std::string meaning;
    for (const Rule& rule : file.rules) meaning += text_of(rule) + '\n';
    file.digest = meaning.empty() ? "" : digest_of(meaning);
  } catch (const Error& error) {
    file.error = error.what();
  }
  return file;
}

}  // namespace

ParsedRules parse_rules(std::string_view text) {
  ParsedRules parsed;
  Lines lines(text);
  for (std::string_view line; parsed.errors.size() < kMaxFindings && lines.next(line);) {
    const std::vector<std::string_view> cells = cells_of(line);
    if (cells.empty() || (cells.size() == 1 && cells[0] == "sep=")) continue;
    if (parsed.rules.size() == kMaxRules) {
      parsed.errors.push_back({lines.number(), formatted("the file is beyond the limit of {} rules", kMaxRules)});
      break;
    }
    try {
      if (is_header(cells))
        check_header(cells);
      else
        parsed.rules.push_back(read_rule(cells, lines.number()));
    } catch (const Error& error) {
      parsed.errors.push_back({lines.number(), error.what()});
    }
  }
  return parsed;
}

std::shared_ptr<const RuleFile> job_rules() {
  struct Cache {
    std::recursive_mutex mutex;
    std::weak_ptr<const RuleFile> last;
  };
  // The cache is never destroyed, so it must hold no memory once the file has gone.
  const auto drop = [](const RuleFile* file) {
    delete file;
    auto& cache = lasting<Cache>();
    const std::lock_guard lock(cache.mutex);
    if (cache.last.expired()) cache.last.reset();
  };
  const std::string path(bare_value(read_environment(), "NCCL_TUNER_CONFIG_FILE"));
  if (path.empty()) return nullptr;
  auto& cache = lasting<Cache>();
  const std::lock_guard lock(cache.mutex);
  auto file = cache.last.lock();
  if (!file || file->path != path || !file->error.empty()) cache.last = file = {new RuleFile(load(path)), drop};
  return file;
}

}  // namespace braid::tuner
