#include "cli/json.h"

#include "cli/bench/results.h"
#include "cli/check.h"
#include "cli/info.h"
#include "cli/json_text.h"
#include "cli/tune/rules.h"
#include "cli/tune/show.h"

namespace braid::cli {
namespace {

Json figures_at(const BenchResults& results, size_t plugin, size_t size_index) {
  Json row{{"bytes", results.plan.sizes[size_index]}};
  for (const Metric& metric : kMetrics) {
    const Figure figure = results.figure(plugin, size_index, metric);
    row[metric.key] = {{"median", figure.median},
                       {"min", figure.min},
                       {"max", figure.max},
                       {"ratio", figure.ratio ? Json(*figure.ratio) : Json()},
                       {"rounds", figure.rounds}};
  }
  return row;
}

const char* status_name(Status status) {
  if (status == Status::pass) return "pass";
  return status == Status::skip ? "skip" : "fail";
}

Json list_of(const std::vector<Nic>& nics) {
  Json list = Json::array();
  for (const Nic& nic : nics) list.push_back({{"name", nic.name}, {"address", address_of(nic)}});
  return list;
}

Json in_effect(const host::Network& network) {
  Json devices = Json::array();
  for (const host::Device& device : network.devices) {
    devices.push_back({{"name", device.name},
                       {"nics", list_of(device.nics)},
                       {"standbys", list_of(network.standbys_of(device))},
                       {"megabits", device.facts.megabits},
                       {"pci_path", text_or_null(device.facts.pci_path)},
                       {"gpu_memory", gpu_memory_of(device.facts)}});
  }
  return {{"backend", network.backend_name},
          {"workers", network.backend->workers()},
          {"paths", network.usual_plan().tuning.paths_per_pair},
          {"chunk_bytes", network.usual_plan().chunk_bytes},
          {"devices", devices}};
}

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

std::string to_json(const BenchResults& results) {
  Json plugins = Json::array();
  for (size_t plugin = 0; plugin < results.plugins.size(); ++plugin) {
    Json sizes = Json::array();
    for (size_t size = 0; size < results.plan.sizes.size(); ++size) sizes.push_back(figures_at(results, plugin, size));
    const Target& target = results.plugins[plugin].target;
    plugins.push_back(
        {{"path", target.path}, {"name", target.name}, {"abi", target.versions.back()}, {"sizes", sizes}});
  }
  return dump({{"version", PACKAGE_VERSION},
               {"hosts", results.two_hosts ? 2 : 1},
               {"rounds", results.plan.rounds},
               {"seconds", results.plan.seconds},
               {"depth", results.plan.depth},
               {"plugins", plugins}});
}

std::string to_json(const CheckResults& results) {
  Json cases = Json::array();
  for (const CaseResult& one : results.cases) {
    cases.push_back({{"name", one.what->name},
                     {"abi", one.abi},
                     {"status", status_name(one.outcome.status)},
                     {"detail", one.outcome.detail},
                     {"seconds", one.took.count()}});
  }
  return dump({{"version", PACKAGE_VERSION},
               {"path", results.target.path},
               {"name", results.target.name},
               {"passed", results.count(Status::pass)},
               {"failed", results.count(Status::fail)},
               {"skipped", results.count(Status::skip)},
               {"cases", cases}});
}

std::string to_json(std::span<const Case> cases) {
  Json list = Json::array();
  for (const Case& one : cases) list.push_back({{"name", one.name}, {"rule", one.rule}, {"oldest_abi", one.since}});
  return dump({{"version", PACKAGE_VERSION}, {"cases", list}});
}

std::string to_json(const Info& info) {
  Json backends = Json::array();
  for (const BackendState& one : info.backends)
    backends.push_back(
        {{"name", one.name}, {"usable", one.usable}, {"detail", one.detail}, {"nics", list_of(one.nics)}});
  Json exports = Json::object();
  for (const ExportState& one : info.exports) exports[one.name] = {{"value", one.value}, {"origin", one.origin}};
  Json settings = Json::object();
  for (const SettingState& one : info.settings) {
    settings[std::string(one.what->name)] = {{"value", text_or_null(one.value)},
                                             {"origin", one.origin},
                                             {"alias", one.alias != nullptr ? Json(one.alias->name) : Json()},
                                             {"valid", one.valid},
                                             {"meaning", one.what->meaning}};
  }
  return dump({{"version", PACKAGE_VERSION},
               {"host", info.host},
               {"cpus", info.cpus},
               {"plugin", info.plugin},
               {"conf_files", info.conf_files},
               {"backends", backends},
               {"network", info.network ? in_effect(*info.network) : Json()},
               {"protocols", names_in(info.protocols)},
               {"exports", exports},
               {"settings", settings},
               {"unused", info.unused},
               {"warnings", info.warnings},
               {"errors", info.errors}});
}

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
