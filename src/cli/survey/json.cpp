// Scripts depend on these keys. Adding one keeps the format, and changing one needs the next.
#include <utility>

#include "cli/json_text.h"
#include "cli/survey/report.h"

namespace braid::cli::survey {
namespace {

constexpr int kFormat = 1;

Json json_of(const Survey& survey, const Finding& finding) {
  const auto name = [&](std::optional<uint32_t> host) { return host ? Json(survey.hosts[*host].name) : Json(); };
  const auto nic = [&](std::optional<uint32_t> host) {
    return host && finding.rail ? Json(survey.nic_name(*finding.rail, *host)) : Json();
  };
  return {{"kind", name_of(finding.kind)},
          {"scope", name_of(finding.scope)},
          {"direction", name_of(finding.direction)},
          {"rail", finding.rail ? Json(*finding.rail) : Json()},
          {"host", name(finding.host)},
          {"nic", nic(finding.host)},
          {"peer", name(finding.peer)},
          {"peer_nic", nic(finding.peer)},
          {"share", finding.kind == Kind::slow ? Json(finding.share) : Json()},
          {"message", describe(survey, finding)}};
}

Json json_of(const Survey& survey, uint32_t number) {
  const Host& host = survey.hosts[number];
  Json nics = Json::array();
  for (uint32_t rail = 0; rail < survey.rails.size(); ++rail) {
    const std::optional<uint32_t> place = survey.rails[rail].nics[number];
    if (!place) continue;
    const Nic& nic = host.nics[*place];
    nics.push_back({{"name", nic.name},
                    {"rail", rail},
                    {"address", nic.ip == IpAddress{} ? Json() : Json(braid::to_text(nic.ip))},
                    {"megabits", nic.megabits},
                    {"gpu", nic.gpu ? Json(*nic.gpu) : Json()}});
  }
  return {{"name", host.name},
          {"backend", text_or_null(host.backend)},
          {"error", text_or_null(host.error)},
          {"nics", std::move(nics)}};
}

Json json_of(const Survey& survey, const Transfer& transfer) {
  return {{"round", transfer.round},
          {"rail", transfer.link.rail},
          {"from", survey.hosts[transfer.link.from].name},
          {"to", survey.hosts[transfer.link.to].name},
          {"gigabytes_per_second", transfer.rate},
          {"memory", transfer.on_gpu ? "gpu" : "host"},
          {"error", text_or_null(transfer.error)}};
}

}  // namespace

std::string to_json(const Survey& survey) {
  const Plan& plan = survey.plan;
  Json report{{"format", kFormat},
              {"version", PACKAGE_VERSION},
              {"all_pairs", plan.all_pairs},
              {"bytes", plan.message_bytes},
              {"seconds", plan.seconds},
              {"timeout_seconds", plan.timeout_seconds},
              {"tolerance_percent", plan.tolerance_percent},
              {"expected_gigabytes_per_second", plan.expected > 0 ? Json(plan.expected) : Json()},
              {"rounds", survey.rounds},
              {"retests", survey.retests},
              {"warnings", survey.warnings}};
  for (const char* list : {"faults", "rails", "hosts", "transfers"}) report[list] = Json::array();
  for (const Finding& finding : survey.findings) report["faults"].push_back(json_of(survey, finding));
  for (const Rail& rail : survey.rails)
    report["rails"].push_back({{"name", rail.name}, {"reference_gigabytes_per_second", rail.reference}});
  for (uint32_t host = 0; host < survey.hosts.size(); ++host) report["hosts"].push_back(json_of(survey, host));
  Json& transfers = report["transfers"];
  for (const Transfer& transfer : survey.transfers) transfers.push_back(json_of(survey, transfer));
  return dump(report);
}

}  // namespace braid::cli::survey
