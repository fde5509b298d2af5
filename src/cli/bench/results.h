// A benchmark's samples, and the figures and tables made from them.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "cli/bench/bench.h"
#include "cli/bench/failovers.h"
#include "cli/bench/measure.h"
#include "cli/fixed_text.h"

namespace braid::cli {

struct Metric {
  const char* key;
  const char* title;
  int decimals;
  double (*of)(const Sample& sample, uint64_t size);
};

extern const std::array<Metric, 3> kMetrics;

/// One metric of one plugin at one size, over the rounds.
struct Figure {
  std::vector<double> rounds;
  double median = 0;
  double min = 0;
  double max = 0;
  std::optional<double> ratio;  ///< Of its median to the first plugin's, unless that is zero.
};

/// What this host's end of a plugin's turns ran with.
struct Conditions {
  Text<128> device;
  int gpu = -1;  ///< Negative for host memory.
  bool by_dmabuf = false;
  bool flushes = false;
  Text<160> why_host;
};

struct PluginResults {
  Target target;
  Conditions conditions;
  std::optional<Failovers> failovers;       ///< Of both ends, in all rounds. Nothing for a plugin that does not tell.
  std::vector<std::vector<Sample>> rounds;  ///< A sample for each size of the plan.
};

struct BenchResults {
  Figure figure(size_t plugin, size_t size_index, const Metric& metric) const;
  /// The plugin's name, with its place in the list if there are several.
  std::string label(size_t plugin) const;

  Plan plan;
  bool two_hosts = false;
  std::vector<PluginResults> plugins;
};

std::string progress_line(uint64_t size, const Sample& sample);
std::string to_text(const BenchResults& results);
std::string to_json(const BenchResults& results);

}  // namespace braid::cli
