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

}  // namespace braid::cli
