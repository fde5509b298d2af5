// Parses the command line, and runs the subcommand that it names.
#include "base/error.h"
#include "base/text.h"
#include "cli/bench/options.h"
#include "cli/check/options.h"
#include "cli/doctor/options.h"
#include "cli/driver/outcome.h"
#include "cli/info/options.h"
#include "cli/qualify/options.h"
#include "cli/say.h"
#include "cli/stats/options.h"
#include "cli/survey/options.h"
#include "cli/trace/options.h"
#include "cli/tune/options.h"
#include "cli/why/options.h"

namespace braid::cli {
namespace {

/// The subcommands that were given, each with a blank after it.
std::string path_of(const CLI::App& app) {
  std::string path;
  for (auto chosen = app.get_subcommands(); !chosen.empty(); chosen = chosen.front()->get_subcommands())
    path += chosen.front()->get_name() + " ";
  return path;
}

int run(int argc, char** argv) {
  CLI::App app("Inspect, check and measure network plugins for NCCL and RCCL.", "braid");
  app.set_version_flag("--version", "braid " PACKAGE_VERSION);
  app.require_subcommand(0, 1);
  InfoOptions info_options;
  const CLI::App* info = add_info(app, info_options);
  BenchOptions bench_options;
  const CLI::App* bench = add_bench(app, bench_options);
  CheckOptions check_options;
  add_check(app, check_options);
  DoctorOptions doctor_options;
  const CLI::App* doctor = add_doctor(app, doctor_options);
  QualifyOptions qualify_options;
  const CLI::App* qualify = add_qualify(app, qualify_options);
  SurveyOptions survey_options;
  const CLI::App* survey = add_survey(app, survey_options);
  StatsOptions stats_options;
  const CLI::App* stats = add_stats(app, stats_options);
  TraceOptions trace_options;
  const CLI::App* trace = add_trace(app, trace_options);
  WhyOptions why_options;
  const CLI::App* why = add_why(app, why_options);
  TuneCommand tune(app);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw BadInput(braid::formatted("{}; see `braid {}--help`", error.what(), path_of(app)));
  }
  if (app.get_subcommands().empty()) throw BadInput("no subcommand was given; see `braid --help`");
  if (tune.chosen()) return tune.run();
  if (*stats) return run_stats(stats_options);
  if (*trace) return run_trace(trace_options);
  if (*why) return run_why(why_options);

  const host::NcclConf conf = host::read_nccl_conf(read_environment());
  conf.apply();
  if (*info) return run_info(conf, info_options);
  if (*doctor) return run_doctor(conf, doctor_options);
  if (!conf.errors.empty()) throw BadInput(printable(conf.errors.front()));
  for (const std::string& warning : conf.warnings) say(stderr, "braid: warning: {}", warning);
  if (*qualify) return run_qualify(conf, qualify_options);
  if (*survey) return run_survey(survey_options);
  return *bench ? run_bench(bench_options) : run_check(check_options);
}

}  // namespace
}  // namespace braid::cli

int main(int argc, char** argv) {
  using namespace braid::cli;
  try {
    return run(argc, argv);
  } catch (const BadInput& error) {
    conclude({Status::bad_input, error.what()});
  } catch (const braid::Error& error) {
    conclude({error.fault() == braid::Fault::usage ? Status::bad_input : Status::fail, braid::printable(error.what())});
  } catch (const std::exception& error) {
    conclude({Status::fail, error.what()});
  }
}
