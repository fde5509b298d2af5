#include "cli/bench/bench.h"

#include <array>
#include <optional>

#include "base/format.h"
#include "cli/bench/measure.h"
#include "cli/bench/rendezvous.h"
#include "cli/bench/results.h"
#include "cli/driver/placement.h"
#include "cli/driver/plugin.h"
#include "cli/driver/plugin_log.h"

namespace braid::cli {
namespace {

using Samples = std::array<Sample, Plan::kMaxSizes>;

/// A ring's two ends must be in the same kind of memory.
Placement agree_on_memory(const Context& context, const BenchOptions& options, const Channel& peer) {
  Placement where = Placement::choose(context, options.device, options.memory, options.device);
  const auto theirs = peer.swap(Text<120>(where.why_host)).text();
  if (!where.on_gpu() || theirs.empty()) return where;
  require(!options.memory.insists_on_gpu(), "GPU memory was asked for, but on the other host {}", theirs);
  return {"on the other host " + theirs};
}

/// One plugin's turn in one round.
struct Turn {
  /// Runs in a child. Both sides learn every sample; the one that `reports` hands them to its parent.
  void play(const Channel& peer, bool leads, bool reports) const {
    const RailReader rail_reader;
    set_up_plugin_log(target.path, Shown::warnings, options.verbose);
    Plugin plugin(target.path);
    plugin.keep_loaded();
    const std::unique_ptr<Net> net = plugin.net(target.versions.back());
    Context context(*net);
    const char* device = context.properties(options.device).name;
    const Placement where = agree_on_memory(context, options, peer);
    if (reports)
      *conditions = {{device ? device : ""}, where.ordinal, where.by_dmabuf, where.flushes, {where.why_host}};
    const CommPair comms = connect_to_peer(context, options.device, peer);
    for (size_t i = 0; i < options.plan.sizes.size(); ++i) {
      const Sample sample = measure(comms, peer, leads, where, options.plan, options.plan.sizes[i]);
      if (!reports) continue;
      (*samples)[i] = sample;
      print_to(stderr, "round {}/{}  {}  {}\n", round + 1, options.plan.rounds, label,
               progress_line(options.plan.sizes[i], sample));
    }
    const RailReport own = rail_reader.read();
    const RailReport theirs = peer.swap(own);
    if (reports) *rails = {leads ? own : theirs, leads ? theirs : own};
  }

  const BenchOptions& options;
  const Target& target;
  std::string label;
  int round;
  Shared<Samples> samples;
  Shared<Conditions> conditions;
  Shared<std::array<RailReport, 2>> rails;
};

}  // namespace

int run_bench(BenchOptions options) {
  if (options.plan.sizes.size() > Plan::kMaxSizes) {
    throw BadInput(formatted("too many sizes; give --sizes at most {}", Plan::kMaxSizes));
  }
  if (options.plugins.empty()) options.plugins.emplace_back();
  BenchResults results;
  for (const std::string& file : options.plugins) results.plugins.push_back({find_target(file, options)});

  const std::optional<Channel> other_host = meet_other_host(options);
  results.plan = options.plan;
  results.two_hosts = other_host.has_value();

  for (int round = 0; round < options.plan.rounds; ++round) {
    for (size_t i = 0; i < results.plugins.size(); ++i) {
      // Each round starts with another plugin, so that none always runs first.
      const size_t index = (i + round) % results.plugins.size();
      PluginResults& plugin = results.plugins[index];
      const Turn turn{options, plugin.target, results.label(index), round};
      const Outcome outcome =
          other_host ? run_child(options.timeout(), [&] { turn.play(*other_host, options.listen.empty(), true); })
                     : run_children(options.timeout(),
                                    [&](const Channel& peer, bool leads) { turn.play(peer, leads, leads); });
      if (outcome.status != Status::pass) {
        conclude({outcome.status, formatted("{}: {}", plugin.target.path, outcome.detail)});
      }
      plugin.conditions = *turn.conditions;
      for (const RailReport& report : *turn.rails) {
        if (report.known && !plugin.failovers) plugin.failovers.emplace();
        if (report.known) plugin.failovers->add(report);
      }
      plugin.rounds.emplace_back(turn.samples->begin(), turn.samples->begin() + options.plan.sizes.size());
    }
  }
  print_to(stdout, "{}", options.json ? to_json(results) : to_text(results));
  return kExitFine;
}

}  // namespace braid::cli
