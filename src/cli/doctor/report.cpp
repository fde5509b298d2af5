#include "cli/doctor/report.h"

#include <algorithm>

#include "cli/json_text.h"
#include "cli/say.h"

namespace braid::cli::doctor {

size_t Report::count(Verdict verdict) const { return std::ranges::count(findings, verdict, &Finding::verdict); }

std::string text_of(const Report& report) {
  std::string text = formatted("braid {} on {}, for {}\n", PACKAGE_VERSION, printable(report.host), report.library);
  for (const Finding& finding : report.findings) {
    const std::string_view verdict = finding.verdict == Verdict::fault ? "FAULT" : word_for(finding.verdict);
    text += formatted("{:<8} {:<12} {}\n", verdict, word_for(finding.check), finding.text);
    if (!finding.fix.empty()) text += formatted("{:<21} fix: {}\n", "", finding.fix);
  }
  return text + formatted("{}, {}, {} unknown\n", counted(report.count(Verdict::fault), "fault"),
                          counted(report.count(Verdict::warning), "warning"), report.count(Verdict::unknown));
}

std::string json_of(const Report& report) {
  Json findings = Json::array();
  for (const Finding& finding : report.findings)
    findings.push_back({{"check", word_for(finding.check)},
                        {"status", word_for(finding.verdict)},
                        {"subject", text_or_null(finding.subject)},
                        {"detail", finding.text},
                        {"fix", text_or_null(finding.fix)}});
  return dump({{"version", PACKAGE_VERSION},
               {"host", report.host},
               {"library", lower_case(report.library)},
               {"conf_files", report.conf_files},
               {"faults", report.count(Verdict::fault)},
               {"warnings", report.count(Verdict::warning)},
               {"unknown", report.count(Verdict::unknown)},
               {"findings", findings}});
}

}  // namespace braid::cli::doctor
