#include "cli/bench/results.h"

#include <algorithm>

#include "base/format.h"
#include "cli/median.h"
#include "cli/say.h"

namespace braid::cli {
namespace {

std::string size_label(uint64_t size) {
  const char* unit = "B";
  for (const char* larger : {"KiB", "MiB", "GiB"}) {
    if (size == 0 || size % 1024 != 0) break;
    size /= 1024;
    unit = larger;
  }
  return formatted("{} {}", size, unit);
}

std::string table(const BenchResults& results, const Metric& metric) {
  std::string text = formatted("\n{}\n{:>12}", metric.title, "size");
  for (size_t plugin = 0; plugin < results.plugins.size(); ++plugin) {
    text += formatted("{:>16.15}{:>8}{}", results.label(plugin), "spread", plugin ? "   ratio" : "");
  }
  for (size_t size = 0; size < results.plan.sizes.size(); ++size) {
    text += formatted("\n{:>12}", size_label(results.plan.sizes[size]));
    for (size_t plugin = 0; plugin < results.plugins.size(); ++plugin) {
      const Figure figure = results.figure(plugin, size, metric);
      const bool varies = figure.rounds.size() > 1 && figure.median > 0;
      text += formatted("{:>16.{}f}{:>8}", figure.median, metric.decimals,
                        varies ? formatted("{:.0f}%", 100 * (figure.max - figure.min) / figure.median) : "-");
      if (plugin) text += formatted("{:>8}", figure.ratio ? formatted("{:.2f}x", *figure.ratio) : "-");
    }
  }
  return text + "\n";
}

std::string memory_of(const Conditions& conditions) {
  if (conditions.gpu < 0) return "host memory, as " + conditions.why_host.text();
  return formatted("the memory of GPU {}, registered by {}, {}", conditions.gpu,
                   conditions.by_dmabuf ? "DMA-BUF" : "address",
                   conditions.flushes ? "with flushes" : "which NCCL does not flush");
}

std::string rail_lines(const BenchResults& results, size_t plugin) {
  const std::optional<Failovers>& failovers = results.plugins[plugin].failovers;
  if (!failovers) return "";
  if (failovers->rails.empty())
    return formatted("\n{}: no rail was down, and there was no failover.\n", results.label(plugin));
  std::string text = formatted("\n{}: THE FIGURES ARE NOT THOSE OF A SOUND NETWORK. Check these with `braid doctor`:\n",
                               results.label(plugin));
  for (const TroubledRail& rail : failovers->rails) text += formatted("  {}\n", printable(rail.description()));
  return text;
}

}  // namespace

constexpr std::array<Metric, 3> kMetrics{{
    {"latency_us", "Latency: half a round trip, in microseconds", 2,
     [](const Sample& sample, uint64_t /*size*/) { return sample.latency_seconds * 1e6; }},
    {"messages_per_second", "Message rate: messages a second", 0,
     [](const Sample& sample, uint64_t /*size*/) { return sample.messages_per_second; }},
    {"gigabytes_per_second", "Bandwidth: GB/s", 3,
     [](const Sample& sample, uint64_t size) { return sample.messages_per_second * static_cast<double>(size) / 1e9; }},
}};

Figure BenchResults::figure(size_t plugin, size_t size_index, const Metric& metric) const {
  const auto summarise = [&](const PluginResults& results) {
    Figure one;
    for (const auto& round : results.rounds) one.rounds.push_back(metric.of(round[size_index], plan.sizes[size_index]));
    one.median = median_of(one.rounds);
    one.min = std::ranges::min(one.rounds);
    one.max = std::ranges::max(one.rounds);
    return one;
  };
  Figure own = summarise(plugins[plugin]);
  if (const double first = summarise(plugins.front()).median; first > 0) own.ratio = own.median / first;
  return own;
}

std::string BenchResults::label(size_t plugin) const {
  const std::string& name = plugins[plugin].target.name;
  return plugins.size() == 1 ? name : formatted("{}:{}", plugin + 1, name);
}

std::string progress_line(uint64_t size, const Sample& sample) {
  const auto& [latency, rate, bandwidth] = kMetrics;
  return formatted("{:>10} {:>10.2f} us {:>9.0f} msg/s {:>7.3f} GB/s", size_label(size), latency.of(sample, size),
                   rate.of(sample, size), bandwidth.of(sample, size));
}

std::string to_text(const BenchResults& results) {
  std::string text;
  for (size_t plugin = 0; plugin < results.plugins.size(); ++plugin) {
    const Target& target = results.plugins[plugin].target;
    text += formatted("{} is {}, ABI v{}\n", results.label(plugin), target.path, target.versions.back());
    const Conditions& conditions = results.plugins[plugin].conditions;
    text += printable(formatted("  on {}, in {}", conditions.device.text(), memory_of(conditions))) + "\n";
  }
  text += formatted("Between two {}, with no wrong byte. Medians of {}; spread is (max - min) / median.\n",
                    results.two_hosts ? "hosts" : "local processes", counted(results.plan.rounds, "round"));
  for (const Metric& metric : kMetrics) text += table(results, metric);
  for (size_t plugin = 0; plugin < results.plugins.size(); ++plugin) text += rail_lines(results, plugin);
  return text;
}

}  // namespace braid::cli
