#include "cli/bench/results.h"
#include "cli/json_text.h"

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

Json json_of(const Failovers& failovers) {
  Json rails = Json::array();
  for (const TroubledRail& rail : failovers.rails) {
    rails.push_back({{"from", rail.from.text()},
                     {"to", rail.to.text()},
                     {"down", rail.down},
                     {"failovers", rail.failovers},
                     {"message", rail.description()}});
  }
  return rails;
}

}  // namespace

std::string to_json(const BenchResults& results) {
  Json plugins = Json::array();
  for (size_t plugin = 0; plugin < results.plugins.size(); ++plugin) {
    Json sizes = Json::array();
    for (size_t size = 0; size < results.plan.sizes.size(); ++size) sizes.push_back(figures_at(results, plugin, size));
    const auto& [target, conditions, failovers, rounds] = results.plugins[plugin];
    const bool on_gpu = conditions.gpu >= 0;
    plugins.push_back({{"path", target.path},
                       {"name", target.name},
                       {"abi", target.versions.back()},
                       {"device", conditions.device.text()},
                       {"memory", on_gpu ? "gpu" : "host"},
                       {"gpu", on_gpu ? Json(conditions.gpu) : Json()},
                       {"why_host", text_or_null(conditions.why_host.text())},
                       {"failovers", failovers ? Json(failovers->total()) : Json()},
                       {"bad_rails", failovers ? json_of(*failovers) : Json()},
                       {"sizes", sizes}});
  }
  return dump({{"version", PACKAGE_VERSION},
               {"hosts", results.two_hosts ? 2 : 1},
               {"rounds", results.plan.rounds},
               {"seconds", results.plan.seconds},
               {"depth", results.plan.depth},
               {"plugins", plugins}});
}

}  // namespace braid::cli
