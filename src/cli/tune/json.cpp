#include "cli/json_text.h"
#include "cli/tune/rules.h"
#include "cli/tune/show.h"

namespace braid::cli {
namespace {

Json count_or_null(uint64_t count) { return count == 0 ? Json() : Json(count); }

Json list_of(const std::vector<tuner::Finding>& findings) {
  Json list = Json::array();
  for (const tuner::Finding& finding : findings) list.push_back({{"line", finding.line}, {"message", finding.text}});
  return list;
}

Json figures_of(const Timing& timing) {
  return {{"time_us", timing.time_us}, {"algbw", timing.algbw}, {"busbw", timing.busbw}};
}

Json list_of(const std::vector<Row>& rows) {
  Json list = Json::array();
  for (const Row& row : rows) {
    Json entry{{"bytes", row.bytes}, {"type", row.type}, {"redop", text_or_null(row.redop)}};
    entry.update(figures_of(row.timing()));
    entry["in_place_only"] = !row.out_of_place;
    entry["in_place"] = row.in_place ? figures_of(*row.in_place) : Json();
    list.push_back(std::move(entry));
  }
  return list;
}

}  // namespace

std::string to_json(const LintReport& report) {
  return dump({{"version", PACKAGE_VERSION},
               {"file", report.file},
               {"rules", report.rules},
               {"errors", list_of(report.errors)},
               {"warnings", list_of(report.warnings)}});
}

std::string to_json(const Explanation& explanation) {
  Json winner;
  if (const auto& rule = explanation.winner) {
    winner = {{"line", rule->line},
              {"algorithm", tuner::name_in(tuner::kAlgorithms, rule->choice.algorithm)},
              {"protocol", tuner::name_in(tuner::kProtocols, rule->choice.protocol)},
              {"channels", count_or_null(rule->choice.channels)},
              {"chunk_bytes", count_or_null(rule->choice.chunk_bytes)}};
  }
  return dump({{"version", PACKAGE_VERSION}, {"winner", winner}, {"passed_over", list_of(explanation.passed_over)}});
}

std::string to_json(const std::vector<ComparedRun>& runs) {
  Json list = Json::array();
  for (const ComparedRun& shown : runs) {
    const Run& run = shown.run;
    list.push_back({{"name", run.name},
                    {"collective", text_or_null(run.collective)},
                    {"nodes", count_or_null(run.nodes)},
                    {"ranks", count_or_null(run.ranks)},
                    {"finished", run.finished},
                    {"checked", run.checked},
                    {"wrong", run.wrong},
                    {"cpu_time", run.cpu_time},
                    {"slowdown", shown.slowdown ? Json(*shown.slowdown) : Json()},
                    {"much_slower", shown.much_slower()},
                    {"rows", list_of(run.rows)}});
  }
  return dump({{"version", PACKAGE_VERSION}, {"runs", std::move(list)}});
}

}  // namespace braid::cli
