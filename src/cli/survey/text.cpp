#include <algorithm>
#include <array>

#include "cli/median.h"
#include "cli/say.h"
#include "cli/survey/report.h"

namespace braid::cli::survey {
namespace {

constexpr size_t kMostLines = 40;

std::string place_of(const Survey& survey, const Finding& finding) {
  const auto nic = [&](uint32_t host) { return survey.hosts[host].name + "/" + survey.nic_name(*finding.rail, host); };
  if (finding.scope == Scope::rail) return "rail " + survey.rails[*finding.rail].name;
  const bool both = finding.direction == Direction::both;
  if (finding.scope == Scope::link)
    return formatted("link {} {} {}", nic(*finding.host), both ? "<->" : "->", nic(*finding.peer));
  std::string place =
      finding.scope == Scope::host ? "host " + survey.hosts[*finding.host].name : "NIC " + nic(*finding.host);
  if (both && finding.kind != Kind::slow) return place;
  return place + std::array{", sending", ", receiving", ", both ways"}[static_cast<size_t>(finding.direction)];
}

std::string symptom_of(const Finding& finding) {
  if (finding.kind == Kind::missing) return "it is down or absent, and other hosts have it";
  if (finding.kind == Kind::slow) return formatted("{:.0f}% of the reference at best", 100 * finding.share);
  return finding.cause;
}

std::string advice_for(const Survey& survey, const Finding& finding) {
  if (finding.kind == Kind::missing) return "bring it up, or leave that rail out with BRAID_NICS";
  if (finding.scope == Scope::rail) return "check its switches, routes and firewall";
  if (finding.scope == Scope::host) return "run `braid doctor` there, and check its load and its switch";
  if (finding.scope == Scope::nic) return "check its cable and switch port, and run `braid doctor` there";
  if (finding.kind == Kind::corrupt) return "check the NICs and the memory of both hosts";
  return survey.members(*finding.rail).size() > 2 ? "check the route between them"
                                                  : "check both ends, or add a third host to tell them apart";
}

std::string rail_table(const Survey& survey) {
  std::vector<std::vector<double>> rates(survey.rails.size());
  for (const Transfer& transfer : survey.transfers)
    if (transfer.round <= survey.rounds) rates[transfer.link.rail].push_back(transfer.rate);
  std::string text = formatted("{:<16}{:>6}{:>12}{:>12}{:>12}\n", "rail", "NICs", "reference", "median", "slowest");
  for (uint32_t rail = 0; rail < rates.size(); ++rail) {
    if (rates[rail].empty()) continue;
    text += formatted("{:<16}{:>6}{:>12.3g}{:>12.3g}{:>12.3g} GB/s\n", printable(survey.rails[rail].name),
                      survey.members(rail).size(), survey.rails[rail].reference, median_of(rates[rail]),
                      std::ranges::min(rates[rail]));
  }
  return text;
}

const char* memory_of(const Survey& survey) {
  if (std::ranges::none_of(survey.transfers, &Transfer::on_gpu)) return "host";
  const auto in_host_memory = [](const Transfer& transfer) { return !transfer.on_gpu && transfer.rate > 0; };
  return std::ranges::any_of(survey.transfers, in_host_memory) ? "GPU and host" : "GPU";
}

/// A line for each of the first items.
template <class Item, class Describe>
std::string listed(const std::vector<Item>& items, Describe line_of) {
  std::string text;
  for (size_t i = 0; i < std::min(items.size(), kMostLines); ++i) text += printable(line_of(items[i])) + "\n";
  if (items.size() > kMostLines) text += formatted("and {} more, which the JSON lists\n", items.size() - kMostLines);
  return text;
}

}  // namespace

const char* name_of(Kind kind) { return std::array{"dead", "missing", "corrupt", "slow"}[static_cast<size_t>(kind)]; }
const char* name_of(Scope scope) { return std::array{"rail", "host", "nic", "link"}[static_cast<size_t>(scope)]; }
const char* name_of(Direction direction) {
  return std::array{"send", "receive", "both"}[static_cast<size_t>(direction)];
}

std::string describe(const Survey& survey, const Finding& finding) {
  return formatted("{} {}: {}; {}", name_of(finding.kind), place_of(survey, finding), symptom_of(finding),
                   advice_for(survey, finding));
}

std::string summary(const Survey& survey) {
  const auto live = std::ranges::find_if(survey.hosts, &Host::live);
  return formatted("{}, {}{}: {} of {} memory in {} and {}. Slow is below {:g}% of the reference.",
                   counted(survey.hosts.size(), "host"), counted(survey.rails.size(), "rail"),
                   live == survey.hosts.end() ? "" : " on " + live->backend,
                   counted(survey.transfers.size(), "transfer"), memory_of(survey), counted(survey.rounds, "round"),
                   counted(survey.retests, "retest"), 100 - survey.plan.tolerance_percent);
}

std::string verdict(const Survey& survey) {
  return (survey.findings.empty() ? "No fault" : counted(survey.findings.size(), "fault")) + " found";
}

std::string to_text(const Survey& survey) {
  return formatted("{}\n\n{}\n{}{}{}.\n", printable(summary(survey)), rail_table(survey),
                   listed(survey.warnings, [](const std::string& warning) { return "warning: " + warning; }),
                   listed(survey.findings, [&](const Finding& finding) { return describe(survey, finding); }),
                   verdict(survey));
}

}  // namespace braid::cli::survey
