// Which tuner a job would get, and whether its rules would apply.
#include "base/text.h"
#include "cli/doctor/checks.h"
#include "cli/say.h"
#include "tuner/lint.h"

namespace braid::cli::doctor {
namespace {

using State = Loaded::State;

constexpr const char* kTuner = "NCCL_TUNER_PLUGIN";
constexpr const char* kRules = "NCCL_TUNER_CONFIG_FILE";

void check_rules(Exam& exam) {
  const auto file = tuner::job_rules();
  if (!file)
    return exam.add({Check::tuner, Verdict::warning, kRules,
                     formatted("{} is not set, so the tuner changes nothing", kRules),
                     formatted("name a file of rules there, or unset {}", kTuner)});
  const std::string lint = formatted("see `braid tune lint {}`", file->path);
  if (!file->error.empty())
    return exam.add({Check::tuner, Verdict::fault, kRules, "the tuner would fail: " + file->error, lint});
  if (const auto doubts = tuner::lint(file->rules); !doubts.empty())
    return exam.add({Check::tuner, Verdict::warning, kRules,
                     formatted("{}:{}: {}", file->path, doubts[0].line, doubts[0].text), lint});
  exam.ok(Check::tuner, kRules, formatted("{} has {}", file->path, counted(file->rules.size(), "rule")));
}

void without_tuner(Exam& exam) {
  // RCCL's own tuner reads that file.
  if (exam.settings.rules_file.empty() || exam.rccl)
    return exam.ok(Check::tuner, "", formatted("{} would load no tuner", exam.library()));
  exam.add({Check::tuner, Verdict::warning, kRules, exam.quote(kRules) + " has no effect, as no tuner would be loaded",
            formatted("set {}=braid, or unset it", kTuner)});
}

}  // namespace

void check_tuner(Exam& exam, const std::optional<Started>& net) {
  if (!exam.wants(Check::tuner)) return;
  const std::string value = exam.value_of(kTuner) != nullptr ? *exam.value_of(kTuner) : "";
  if (lower_case(value) == "none") return without_tuner(exam);

  Loaded tuner = load(exam, Table::tuner, value);
  const bool missed = tuner.state != State::usable && (tuner.state != State::absent || !value.empty());
  if (missed)
    exam.add({Check::tuner, tuner.state == State::in_program ? Verdict::unknown : Verdict::fault, kTuner,
              value.empty() ? tuner.problem : exam.quote(kTuner) + ": " + tuner.problem, tuner.fix});
  // With no library of its own, a tuner is sought in the net plugin.
  if (net && (tuner.state == State::absent || tuner.state == State::broken))
    tuner = load(exam, Table::tuner, net->plugin.file);

  if (tuner.state == State::usable) {
    exam.ok(Check::tuner, tuner.name, formatted("{} would use {}", exam.library(), tuner.description()));
    if (tuner.is_braid()) exam.isolate({Check::tuner}, "reading the rules", [&] { check_rules(exam); });
  } else if (!missed) {
    without_tuner(exam);
  }
}

}  // namespace braid::cli::doctor
