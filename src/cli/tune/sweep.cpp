// braid tune sweep.
#include <algorithm>

#include "base/clock.h"
#include "base/error.h"
#include "base/number.h"
#include "cli/driver/children.h"
#include "cli/driver/outcome.h"
#include "cli/say.h"
#include "cli/tune/launch.h"
#include "cli/tune/learn.h"
#include "cli/tune/sweep_state.h"
#include "host/nccl_conf.h"
#include "tuner/allowed.h"
#include "tuner/columns.h"

namespace braid::cli {
namespace {

using namespace tuner;

Environment settings_for(const Choice& choice) {
  // RCCL has rules of its own too, but they are part of its default.
  Environment settings{{"NCCL_TUNER_PLUGIN", "none"}};
  if (choice == kDefault) return settings;
  settings["NCCL_ALGO"] = squeezed(kAlgorithms.at(choice.algorithm));
  settings["NCCL_PROTO"] = kProtocols.at(choice.protocol);
  if (choice.channels != 0) settings["NCCL_MAX_NCHANNELS"] = std::to_string(choice.channels);
  return settings;
}

void refuse_conflicts(const Choice& choice, const SweepOptions& options, const Environment& site) {
  for (const auto& setting : settings_for(choice))
    for (const std::string& word : options.command)
      if (word.find(setting.first + '=') != std::string::npos)
        throw Error(Fault::usage, "the command sets {}, which the sweep must set; take it out", setting.first);
  for (const char* least : kLeastChannels)
    if (choice.channels != 0 && parse_whole(bare_value(site, least)) > static_cast<uint64_t>(choice.channels))
      throw Error(Fault::usage, "{} would override the limit of {} in --channels; unset it, or name higher limits",
                  least, choice.channels);
}

std::set<Choice> candidates_of(const SweepOptions& options, const Environment& site) {
  std::set<int> limits(options.channels.begin(), options.channels.end());
  limits.insert(0);
  std::set<Choice> candidates;
  for (const std::string& algorithm : options.algorithms)
    for (const std::string& protocol : options.protocols)
      for (const int channels : limits)
        candidates.insert({read_one_name("--algorithms", kAlgorithms, algorithm),
                           read_one_name("--protocols", kProtocols, protocol), channels});
  std::erase_if(candidates, [&](const Choice& choice) { return (choice.cells() & allowed_by(site, kAny, 0)) == 0; });
  if (candidates.empty())
    throw Error(Fault::usage, "the library, NCCL_ALGO or NCCL_PROTO rules out every candidate; name others");
  for (const Choice& choice : candidates) refuse_conflicts(choice, options, site);
  if (!options.collective.empty()) read_one_name("--collective", kCollectives, options.collective);
  return candidates;
}

std::set<Scope> scopes_of(std::span<const Measurement> measurements) {
  std::set<Scope> scopes;
  for (const Measurement& one : measurements) scopes.insert(one.scope);
  return scopes;
}

class Sweep {
 public:
  explicit Sweep(const SweepOptions& options)
      : options_(options),
        site_(host::read_nccl_conf(read_environment()).environment),
        candidates_(candidates_of(options, site_)),
        state_(options) {}

  // Each round runs every candidate, so that a drift in the cluster's speed hits all alike.
  void run() {
    begin();
    for (uint64_t round = 1; round <= options_.rounds; ++round) {
      measure(round, kDefault);
      Cells useful = 0;
      for (const Scope& scope : scopes_of(state_.measurements())) useful |= allowed_by(site_, scope.collective, 0);
      std::erase_if(candidates_, [&](const Choice& choice) { return (choice.cells() & useful) == 0; });
      for (const Choice& choice : std::set(candidates_)) measure(round, choice);
    }
    if (candidates_.empty())
      throw Error(Fault::system, "no candidate could run; see why with --verbose, or name others with --algorithms");
    // The file may hold candidates that are no longer asked for.
    std::vector<Measurement> measurements = state_.measurements();
    std::erase_if(measurements,
                  [&](const Measurement& one) { return one.choice != kDefault && !candidates_.contains(one.choice); });
    write_rules(measurements, options_);
  }

 private:
  struct Trial {
    std::vector<Measurement> measurements;
    std::string failure;
  };

  void begin() {
    if (state_.is_left_out(kDefault))
      throw Error(Fault::system, "the default has given wrong results; find the cause, then delete {}", state_.path());
    for (const Choice& choice : std::set(candidates_))
      if (state_.is_left_out(choice) && candidates_.erase(choice) != 0)
        say(stderr, "braid: warning: {} is left out, as it has failed or given wrong results", label_of(choice));
    if (state_.runs() == 0) return say(stderr, "Keeping the measurements in {}", state_.path());
    say(stderr, "Resuming after the {} in {}; delete it to start afresh", counted(state_.runs(), "run"), state_.path());
    // The same command may now have other hosts.
    if (scopes_of(try_default()) != scopes_of(state_.measurements()))
      throw Error(Fault::usage, "{} is of a job with other nodes, ranks or collectives; name another --state",
                  state_.path());
  }

  Trial try_out(const Choice& choice) {
    const Launched launched =
        launch(options_.command, settings_for(choice), options_.timeout_seconds, options_.verbose);
    std::vector<Run> runs = read_printed_runs(launched.output);
    if (std::ranges::any_of(runs, &Run::wrong)) {
      state_.leave_out(choice);
      throw Error(Fault::system, "{} has wrong results, so no rules are made; find the cause{}", label_of(choice),
                  choice == kDefault ? "" : ", or run the same command again to go on without it");
    }
    if (const auto mixed = std::ranges::find_if(runs, &Run::mixed); mixed != runs.end())
      throw Error(Fault::usage, "the command's output {}", mixed->why_unfinished());
    Trial trial{.failure = launched.failure};
    if (trial.failure.empty() && (runs.empty() || !std::ranges::all_of(runs, &Run::finished)))
      trial.failure = "printed no whole table of nccl-tests or rccl-tests";
    if (!trial.failure.empty()) return trial;
    for (Run& run : runs) {
      run.name = "the command's run";
      add_measurements(run, choice, options_, trial.measurements);
      if (!run.checked && !std::exchange(warned_, true))
        say(stderr, "braid: warning: the command does not check its results; add -c 1");
    }
    return trial;
  }

  /// The command's output is not shown unasked, as it may hold the job's environment.
  std::vector<Measurement> try_default() {
    Trial trial = try_out(kDefault);
    if (!trial.failure.empty())
      throw Error(Fault::system,
                  "with nothing forced, the command {}; see why with --verbose, and run it again to resume",
                  trial.failure);
    return std::move(trial.measurements);
  }

  void measure(uint64_t round, const Choice& choice) {
    if (state_.has(round, choice)) return;
    const std::string name = formatted("round {} of {}, {}", round, options_.rounds, label_of(choice));
    const Time start = read_clock();
    const Trial trial = choice == kDefault ? Trial{try_default()} : try_out(choice);
    if (trial.failure.empty()) {
      state_.add(round, choice, trial.measurements);
      return report(name, Seconds(read_clock() - start).count());
    }
    // The candidate is not to blame if the allocation has ended.
    try_default();
    say(stderr, "braid: warning: {}: the command {}, so this candidate is left out; see why with --verbose", name,
        trial.failure);
    candidates_.erase(choice);
    state_.leave_out(choice);
  }

  void report(const std::string& name, double seconds) const {
    size_t left = 0;
    for (uint64_t round = 1; round <= options_.rounds; ++round) {
      left += state_.has(round, kDefault) ? 0 : 1;
      for (const Choice& choice : candidates_) left += state_.has(round, choice) ? 0 : 1;
    }
    say(stderr, "{}: {:.1f} s; up to {} left, about {:.0f} s", name, seconds, counted(left, "run"),
        seconds * static_cast<double>(left));
  }

  const SweepOptions& options_;
  Environment site_;  ///< With what nccl.conf adds, which is not passed on: other hosts have their own.
  std::set<Choice> candidates_;
  SweepState state_;
  bool warned_ = false;
};

}  // namespace

int run_sweep(const SweepOptions& options) {
  Sweep(options).run();
  return kExitFine;
}

}  // namespace braid::cli
