#include "tuner/rule_file.h"

#include <mutex>

#include "base/digest.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/lasting.h"
#include "base/number.h"
#include "base/table_text.h"
#include "tuner/columns.h"
#include "tuner/header.h"

namespace braid::tuner {
namespace {

/// NCCL rounds a chunk down to the protocol's grain, and does not check for 0.
constexpr Range kChunkBytes{4 << 10, 1 << 30};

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

Rule read_rule(const RuleCells& cells, size_t line) {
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
  std::optional<Header> header = Header();  // None below a faulty one, whose rules would only repeat its error.
  size_t rules_above_header = 0;
  Lines lines(text);
  for (std::string_view line; parsed.errors.size() < kMaxFindings && lines.next(line);) {
    const std::vector<std::string_view> cells = cells_of(line);
    // Where files were joined, a header ends with its own file.
    if (cells.empty() && parsed.rules.size() > rules_above_header && Header::is_vendors_comment(line))
      header = Header();
    if (cells.empty() || (cells.size() == 1 && cells[0] == "sep=")) continue;
    if (parsed.rules.size() == kMaxRules) {
      parsed.errors.push_back({lines.number(), formatted("the file is beyond the limit of {} rules", kMaxRules)});
      break;
    }
    try {
      if (Header::is_one(cells)) {
        rules_above_header = parsed.rules.size();
        header.emplace(line, cells);
        if (!header->warning().empty() && parsed.warnings.size() < kMaxFindings)
          parsed.warnings.push_back({lines.number(), header->warning()});
      } else if (header) {
        parsed.rules.push_back(read_rule(header->arrange(line, cells), lines.number()));
      }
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
