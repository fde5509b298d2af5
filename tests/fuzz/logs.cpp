// A libFuzzer target for logs and tables of measurements, and for the rules made from them.
#include <cstdlib>

#include "base/error.h"
#include "cli/tune/judge.h"
#include "tuner/rule_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace braid;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  std::vector<cli::Measurement> measurements;
  try {
    if (!cli::read_measurements("input", text, measurements)) {
      tuner::Choice choice;
      for (const cli::Run& run : cli::read_runs("input", text)) {
        run.curve();
        cli::add_measurements(run, std::exchange(choice, {tuner::kRing, tuner::kLl}), {}, measurements);
      }
    }
  } catch (const Error&) {
    return 0;
  }
  for (const cli::Lesson& lesson : cli::judge(measurements, 5))
    if (tuner::parse_rules(text_of(lesson.rule)).rules.size() != 1) std::abort();
  return 0;
}
