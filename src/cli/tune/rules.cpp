// braid tune lint and braid tune explain.
#include "cli/tune/rules.h"

#include <algorithm>

#include "base/error.h"
#include "base/number.h"
#include "base/table_text.h"
#include "cli/driver/outcome.h"
#include "cli/say.h"
#include "cli/tune/tune.h"
#include "tuner/columns.h"
#include "tuner/lint.h"
#include "tuner/matcher.h"

namespace braid::cli {
namespace {

using namespace tuner;

ParsedRules parse_file(const std::string& file) { return parse_rules(read_text(file, kMaxFileBytes, Pipes::allowed)); }

void print(const std::string& file, const char* kind, const std::vector<Finding>& findings) {
  for (const Finding& finding : findings) say(stdout, "{}:{}: {}: {}", file, finding.line, kind, finding.text);
  if (findings.size() >= kMaxFindings) say(stdout, "{}: there may be more; the search stops at {}", file, kMaxFindings);
}

Cells usable_for(int collective, const ExplainOptions& options) {
  Cells cells = offered(collective);
  for (int algorithm = kTree; algorithm <= kPat; ++algorithm)
    if (!why_too_few(options.nodes, algorithm).empty()) cells &= ~cells_for(algorithm, kAny);
  for (const std::string& name : options.without) {
    const auto algorithm = find_name(kAlgorithms, name);
    const auto protocol = find_name(kProtocols, name);
    if (!algorithm && !protocol)
      throw Error(Fault::usage, "--without names {:?}, which is no algorithm or protocol; write nvls or ll128, say",
                  name);
    cells &= ~cells_for(algorithm.value_or(kAny), protocol.value_or(kAny));
  }
  return cells;
}

std::string why_not(const Rule& rule, const Call& call, const ExplainOptions& options) {
  const Scope& scope = rule.scope;
  const auto differs = [](const char* what, Range wanted, uint64_t given) {
    return formatted("it is for {} {}, not {}", what, text_of(wanted), given);
  };
  if (!scope.includes(call.collective)) return formatted("it is for {}", kCollectives.at(scope.collective));
  if (!scope.nodes.has(options.nodes)) return differs("nodes", scope.nodes, options.nodes);
  if (!scope.ranks.has(options.ranks)) return differs("ranks", scope.ranks, options.ranks);
  if (call.bytes < rule.bytes.low) return formatted("it starts at {} bytes", rule.bytes.low);
  if (call.bytes > rule.bytes.high) return formatted("it ends at {} bytes", rule.bytes.high);
  if (!scope.pipe_ops.has(call.pipe_ops)) return differs("numPipeOps", scope.pipe_ops, call.pipe_ops);
  if (const uint64_t registered = call.registered ? 1 : 0; !scope.registered.has(registered))
    return differs("regBuff", scope.registered, registered);
  if (std::string why = why_too_few(options.nodes, rule.choice.algorithm); !why.empty()) return why;
  const std::string pair = text_of(Choice{rule.choice.algorithm, rule.choice.protocol});
  if ((rule.choice.cells() & offered(call.collective)) != 0) return formatted("{} is ruled out by --without", pair);
  return formatted("the library has no {} for {}", pair, kCollectives.at(call.collective));
}

void print(const Explanation& explanation) {
  for (const Finding& finding : explanation.passed_over) say(stdout, "line {}: no, {}", finding.line, finding.text);
  if (!explanation.winner) return say(stdout, "No rule applies, so the library's own choice stands.");
  const Choice& choice = explanation.winner->choice;
  say(stdout, "line {} wins: algorithm {}, protocol {}, channels {}{}", explanation.winner->line,
      name_in(kAlgorithms, choice.algorithm), name_in(kProtocols, choice.protocol),
      choice.channels == 0 ? "left to the library" : std::to_string(choice.channels),
      choice.chunk_bytes == 0 ? "" : ", chunks of " + size_text(choice.chunk_bytes));
}

}  // namespace

int run_lint(const LintOptions& options) {
  const ParsedRules parsed = parse_file(options.file);
  LintReport report{options.file, parsed.rules.size(), parsed.errors};
  std::ranges::merge(parsed.warnings, lint(parsed.rules), std::back_inserter(report.warnings), {}, &Finding::line,
                     &Finding::line);
  report.warnings.resize(std::min(report.warnings.size(), kMaxFindings));
  if (options.json) {
    std::fputs(to_json(report).c_str(), stdout);
  } else {
    print(report.file, "error", report.errors);
    print(report.file, "warning", report.warnings);
    say(stdout, "{}: {}, {}, {}", report.file, counted(report.rules, "rule"), counted(report.errors.size(), "error"),
        counted(report.warnings.size(), "warning"));
  }
  return report.errors.empty() ? kExitFine : kExitFault;
}

int run_explain(const ExplainOptions& options) {
  const Call call{read_one_name("--collective", kCollectives, options.collective), read_size("--bytes", options.bytes),
                  options.pipe_ops, options.registered};
  if (options.nodes > options.ranks)
    throw Error(Fault::usage, "--nodes is above --ranks, which counts the ranks of all nodes; correct one of them");
  const Cells usable = usable_for(call.collective, options);
  const ParsedRules parsed = parse_file(options.file);
  if (!parsed.errors.empty())
    throw Error(Fault::usage, "{}:{}: {}", options.file, parsed.errors[0].line, parsed.errors[0].text);

  Explanation explanation;
  const Rule* winner = Matcher(parsed.rules, options.nodes, options.ranks).match(call, usable);
  if (winner != nullptr) explanation.winner = *winner;
  for (const Rule& rule : parsed.rules) {
    if (&rule == winner) break;
    explanation.passed_over.push_back({rule.line, why_not(rule, call, options)});
  }
  if (options.json)
    std::fputs(to_json(explanation).c_str(), stdout);
  else
    print(explanation);
  return kExitFine;
}

}  // namespace braid::cli
