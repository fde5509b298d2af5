// braid tune learn.
#include "cli/tune/learn.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/number.h"
#include "base/table_text.h"
#include "cli/driver/outcome.h"
#include "cli/output.h"
#include "cli/say.h"
#include "cli/tune/judge.h"
#include "tuner/columns.h"

namespace braid::cli {
namespace {

using namespace tuner;

constexpr const char* kLabelForm = "ALGORITHM/PROTOCOL=FILE, ALGORITHM/PROTOCOL/CHANNELS=FILE or default=FILE";

Choice read_label(std::string label) {
  if (squeezed(label) == "default") return kDefault;
  std::ranges::replace_if(
      label, [](char c) { return c == ',' || c == ':'; }, '/');
  const std::vector<std::string> parts = split(label, '/');
  if (parts.size() != 2 && parts.size() != 3)
    throw Error(Fault::usage, "{:?} is no label; write {}", label, kLabelForm);
  return {read_one_name("the label's algorithm", kAlgorithms, parts[0]),
          read_one_name("the label's protocol", kProtocols, parts[1]), parts.size() == 3 ? read_channels(parts[2]) : 0};
}

void add_input(const std::string& input, const LearnOptions& options, std::vector<Measurement>& all) {
  std::error_code ignored;
  const size_t equals = std::filesystem::exists(input, ignored) ? std::string::npos : input.find('=');
  const std::string file = input.substr(equals + 1);
  std::optional<Choice> label;
  if (equals != std::string::npos) label = read_label(input.substr(0, equals));

  const std::string text = read_text(file, kMaxLogBytes, Pipes::allowed);
  if (read_measurements(file, text, all)) {
    if (label || !options.collective.empty() || options.nodes != 0 || options.ranks != 0)
      throw Error(Fault::usage,
                  "{} has all that in its columns; give it with no label, --collective, --nodes or --ranks", file);
    return;
  }
  for (const Run& run : read_runs(file, text)) {
    if (!label && !run.forced && !run.wrong)
      throw Error(Fault::usage, "{} does not say what was forced; give it as {}", run.name, kLabelForm);
    add_measurements(run, label.value_or(run.forced.value_or(kDefault)), options, all);
    if (!run.checked) say(stderr, "braid: warning: {} did not check its results; run it with -c 1", run.name);
  }
}

std::string span_of(const std::string& low, const std::string& high) { return low == high ? low : low + " to " + high; }

void warn_of_impossible(std::span<const Measurement> measurements) {
  std::set<std::pair<int, Choice>> seen;
  for (const Measurement& one : measurements)
    if ((one.choice.cells() & offered(one.scope.collective)) == 0 &&
        seen.emplace(one.scope.collective, one.choice).second)
      say(stderr, "braid: warning: the library has no {} for {}, so those measurements are left out",
          text_of(one.choice), kCollectives.at(one.scope.collective));
}

}  // namespace

void write_rules(std::span<const Measurement> measurements, const LearnOptions& options) {
  warn_of_impossible(measurements);
  const std::vector<Lesson> lessons = judge(measurements, options.least_gain_percent);
  // The vendors' tuners know only comments that start a line.
  std::string text = "# collective,min_bytes,max_bytes,algorithm,protocol,channels,nNodes,nRanks,numPipeOps,regBuff\n";
  for (const Lesson& lesson : lessons)
    text += formatted("# Measured at {}: {} times as fast as the {}\n{}\n",
                      span_of(size_text(lesson.measured.low), size_text(lesson.measured.high)),
                      span_of(formatted("{:.2f}", lesson.least_speedup), formatted("{:.2f}", lesson.most_speedup)),
                      lesson.against_default ? "default" : "slowest choice", text_of(lesson.rule));
  write_output(options.output, text);

  if (!std::ranges::all_of(lessons, &Lesson::against_default))
    say(stderr,
        "braid: warning: the library's own choice was not measured, and may beat these rules; add default=FILE");
  if (!std::ranges::all_of(lessons, &Lesson::repeated))
    say(stderr,
        "braid: warning: rules rest on single runs, which cannot show the noise between runs; measure five of each");
  if (std::ranges::any_of(lessons, [](const Lesson& lesson) { return lesson.rule.choice.protocol == kLl128; }))
    say(stderr,
        "braid: warning: NCCL_PROTO forces ll128 on any hardware, but a rule applies only where the library allows it; "
        "if it does not, leave ll128 out so that the next best gets the rule");
  say(stderr, "{} from {}{}", counted(lessons.size(), "rule"), counted(measurements.size(), "measurement"),
      lessons.empty() ? ": no choice won by more than the noise" : "");
}

int run_learn(const std::vector<std::string>& inputs, const LearnOptions& options) {
  std::vector<Measurement> measurements;
  for (const std::string& input : inputs) add_input(input, options, measurements);
  if (measurements.empty()) throw Error(Fault::usage, "the input has no measurement, so no rules are made");
  write_rules(measurements, options);
  return kExitFine;
}

}  // namespace braid::cli
