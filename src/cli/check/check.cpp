#include "cli/check/check.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/format.h"
#include "cli/driver/plugin_log.h"

namespace braid::cli {
namespace {

Outcome run_case(const Case& one, const Target& target, int abi, const CheckOptions& options) {
  if (abi < one.since) return {Status::skip, formatted("needs ABI v{}", one.since)};
  if (one.newest_only && abi != target.versions.back()) return {Status::skip, "runs on the newest version only"};
  const auto play = [&](const Channel* peer, bool leads) {
    // Some cases provoke warnings, and a failure quotes the one that matters.
    set_up_plugin_log(target.path, Shown::nothing, options.verbose);
    Subject subject(target.path, abi, options.device, peer);
    subject.memory = options.memory;
    (leads ? one.run : one.run_peer)(subject);
  };
  if (!one.run_peer) return run_child(options.timeout(), [&] { play(nullptr, true); });
  return run_children(options.timeout(), [&](const Channel& peer, bool leads) { play(&peer, leads); });
}

/// The versions run at once, because most of a case's time goes on waiting for the plugin to start.
std::vector<CaseResult> run_on_each_version(const Case& one, const Target& target, const CheckOptions& options) {
  const Shared<std::array<Seconds, kNewestAbi - kOldestAbi + 1>> took;
  const std::vector<Outcome> outcomes = run_side_by_side(target.versions.size(), [&](size_t index) {
    const auto start = std::chrono::steady_clock::now();
    Outcome outcome = run_case(one, target, target.versions[index], options);
    (*took)[index] = std::chrono::steady_clock::now() - start;
    return outcome;
  });
  std::vector<CaseResult> results;
  results.reserve(outcomes.size());
  for (size_t i = 0; i < outcomes.size(); ++i) results.push_back({&one, target.versions[i], outcomes[i], (*took)[i]});
  return results;
}

void print(std::FILE* stream, const CaseResult& result) {
  const auto& [status, detail] = result.outcome;
  const char* unless_passed = status == Status::skip ? "SKIP" : "FAIL";
  print_to(stream, "{}  v{:<2}  {}{}{}\n", status == Status::pass ? "PASS" : unless_passed, result.abi,
           result.what->name, detail.empty() ? "" : ": ", detail);
  std::fflush(stream);
}

}  // namespace

size_t CheckResults::count(Status status) const {
  return std::count_if(cases.begin(), cases.end(), [&](const CaseResult& one) { return one.outcome.status == status; });
}

std::vector<Case> chosen_cases(const CheckOptions& options) {
  for (const std::vector<std::string>* names : {&options.cases, &options.excluded}) {
    for (const std::string& name : *names) {
      if (std::none_of(all_cases().begin(), all_cases().end(), [&](const Case& one) { return name == one.name; })) {
        throw BadInput(formatted("there is no case \"{}\"; see `braid check --list`", name));
      }
    }
  }
  std::vector<Case> chosen;
  for (const Case& one : all_cases()) {
    const auto in = [&](const auto& names) { return std::find(names.begin(), names.end(), one.name) != names.end(); };
    if ((options.cases.empty() || in(options.cases)) && !in(options.excluded)) chosen.push_back(one);
  }
  if (chosen.empty()) throw BadInput("--exclude leaves no case to run; see `braid check --list`");
  return chosen;
}

int run_check(const CheckOptions& options) {
  const std::vector<Case> cases = chosen_cases(options);
  if (options.list) {
    std::string text;
    for (const Case& one : cases) text += formatted("{:<16}{}\n", one.name, one.rule);
    print_to(stdout, "{}", options.json ? to_json(cases) : text);
    return kExitFine;
  }

  CheckResults results{find_target(options.plugin, options)};
  const Target& target = results.target;
  for (const Case& one : cases) {
    for (const CaseResult& result : run_on_each_version(one, target, options)) {
      if (result.outcome.status == Status::bad_input) throw BadInput(result.outcome.detail);
      results.cases.push_back(result);
      print(options.json ? stderr : stdout, result);
    }
  }
  if (options.json) {
    print_to(stdout, "{}", to_json(results));
  } else {
    print_to(stdout, "{}: {} passed, {} failed, {} skipped\n", target.path, results.count(Status::pass),
             results.count(Status::fail), results.count(Status::skip));
  }
  return results.count(Status::fail) == 0 ? kExitFine : kExitFault;
}

}  // namespace braid::cli
