// The braid command's options. Each subcommand's work is in the file of its name.
#include "base/error.h"
#include "base/text.h"
#include "cli/bench.h"
#include "cli/check.h"
#include "cli/doctor/options.h"
#include "cli/info.h"
#include "cli/options.h"
#include "cli/outcome.h"
#include "cli/stats/options.h"
#include "cli/survey/options.h"
#include "cli/trace/options.h"
#include "cli/tune.h"

namespace braid::cli {
namespace {

void add_drive_options(CLI::App& command, DriveOptions& options, const char* abi_help) {
  command.add_option("--abi", options.abi, abi_help)->check(between(kOldestAbi, kNewestAbi))->type_name("N");
  command.add_option("--device", options.device, "The plugin's device to use")
      ->check(between(0, 65535))
      ->type_name("N")
      ->capture_default_str();
  command.add_option("--timeout", options.timeout_seconds, "Time without progress that counts as a hang")
      ->check(between(0.1, 86400))
      ->type_name("SECONDS")
      ->capture_default_str();
  command.add_flag("--verbose", options.verbose, "Show the plugin's INFO lines, as NCCL_DEBUG=INFO does");
  command.add_flag("--json", options.json, "Report in JSON");
}

CLI::App* add_bench(CLI::App& app, BenchOptions& options) {
  CLI::App* command = app.add_subcommand("bench", "Measure latency, message rate and bandwidth, with verified data");
  command->add_option("--plugin", options.plugins, "A net plugin; repeat it to compare several (default: braid's)")
      ->allow_extra_args(false)
      ->type_name("FILE");
  Plan& plan = options.plan;
  const auto planned = {command->add_option("--sizes", plan.sizes, "Message sizes up to 1G, such as 8,64K,1MiB")
                            ->delimiter(',')
                            ->transform(CLI::AsSizeValue(false).description(""))
                            ->check(between(0, kLargestMessage))
                            ->type_name("LIST"),
                        command->add_option("--rounds", plan.rounds, "Runs of each plugin, each in fresh processes")
                            ->check(between(1, Plan::kMaxRounds))
                            ->type_name("N"),
                        command->add_option("--time", plan.seconds, "Least time for each measurement of each size")
                            ->check(between(Plan::kMinSeconds, Plan::kMaxSeconds))
                            ->type_name("SECONDS"),
                        command->add_option("--depth", plan.depth, "Messages in flight")
                            ->check(between(1, BRAID_NET_MAX_REQUESTS))
                            ->type_name("N")};
  CLI::Option* listen =
      command
          ->add_option("--listen", options.listen, "Wait here for the other host, and run the sizes that it asks for")
          ->type_name("HOST:PORT");
  command->add_option("--connect", options.connect, "Measure against the host that listens there")
      ->type_name("HOST:PORT")
      ->excludes(listen);
  for (CLI::Option* option : planned) option->capture_default_str()->excludes(listen);
  add_drive_options(*command, options, "The ABI version to use (default: the plugin's newest)");
  return command;
}

CLI::App* add_check(CLI::App& app, CheckOptions& options) {
  CLI::App* command = app.add_subcommand("check", "Test a net plugin against NCCL's contract, with no GPU");
  command->add_option("--plugin", options.plugin, "A net plugin (default: braid's)")->type_name("FILE");
  command->add_option("--case", options.cases, "Run only these cases")->delimiter(',')->type_name("LIST");
  command->add_option("--exclude", options.excluded, "Leave out these cases")->delimiter(',')->type_name("LIST");
  command->add_flag("--list", options.list, "List the cases and run none");
  add_drive_options(*command, options, "The ABI version to test (default: each that the plugin exports)");
  return command;
}

CLI::App* add_info(CLI::App& app, bool& json) {
  CLI::App* command = app.add_subcommand("info", "Show devices, back ends, and every setting with its origin");
  command->add_flag("--json", json, "Report in JSON");
  return command;
}

CLI::Option* add_count(CLI::App& command, const char* name, uint32_t& count, const char* help) {
  return command.add_option(name, count, help)->check(between(1, INT32_MAX))->type_name("N");
}

void add_learn_options(CLI::App& command, LearnOptions& options) {
  command.add_option("-o,--output", options.output, "Write the rules here (default: stdout)")->type_name("FILE");
  command.add_option("--min-gain", options.least_gain_percent, "The least win worth a rule, however small the noise")
      ->check(between(0, 1000))
      ->type_name("PERCENT")
      ->capture_default_str();
  command.add_option("--collective", options.collective, "For logs that do not name it")->type_name("NAME");
  add_count(command, "--nodes", options.nodes, "The communicator's nodes (default: as the log says)");
  add_count(command, "--ranks", options.ranks, "The communicator's ranks (default: as the log says)");
}

void add_explain_options(CLI::App& command, ExplainOptions& options) {
  command.add_option("FILE", options.file, "The rules")->required();
  command.add_option("--collective", options.collective, "Such as allreduce")->required()->type_name("NAME");
  command.add_option("--bytes", options.bytes, "The whole buffer, such as 1M")->required()->type_name("SIZE");
  add_count(command, "--nodes", options.nodes, "The communicator's nodes")->required();
  add_count(command, "--ranks", options.ranks, "The communicator's ranks")->required();
  add_count(command, "--pipe-ops", options.pipe_ops, "Calls batched together")->capture_default_str();
  command.add_flag("--reg-buff", options.registered, "The buffers are registered");
  command.add_option("--without", options.without, "Algorithms and protocols that the library has ruled out")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("LIST");
  command.add_flag("--json", options.json, "Report in JSON");
}

void add_sweep_options(CLI::App& command, SweepOptions& options) {
  command.add_option("COMMAND", options.command, "After --, what starts nccl-tests or rccl-tests")->required();
  const auto lists = {command.add_option("--algorithms", options.algorithms, "Those to try")->capture_default_str(),
                      command.add_option("--protocols", options.protocols, "Those to try")->capture_default_str(),
                      command.add_option("--channels", options.channels, "Limits on channels to try, besides none")
                          ->check(between(1, 1024))};
  for (CLI::Option* list : lists) list->delimiter(',')->allow_extra_args(false)->type_name("LIST");
  command.add_option("--rounds", options.rounds, "Runs of each candidate")
      ->check(between(1, 1000))
      ->type_name("N")
      ->capture_default_str();
  command.add_option("--timeout", options.timeout_seconds, "The longest that one run may take")
      ->check(between(0.1, 86400))
      ->type_name("SECONDS")
      ->capture_default_str();
  command
      .add_option("--state", options.state,
                  "Keep the measurements here, and resume from it (default: braid-sweep-ID.csv)")
      ->type_name("FILE");
  command.add_flag("--verbose", options.verbose, "Show the command's output on stderr");
  add_learn_options(command, options);
}

class TuneCommand {
 public:
  explicit TuneCommand(CLI::App& app)
      : tune_(app.add_subcommand("tune", "Check the tuner's rules, and make them from measurements")) {
    tune_->require_subcommand(1);
    CLI::App* lint = tune_->add_subcommand("lint", "Find errors, and rules that do not do what they seem to");
    lint->add_option("FILE", lint_.file, "The rules")->required();
    lint->add_flag("--json", lint_.json, "Report in JSON");
    add_explain_options(*tune_->add_subcommand("explain", "Say which rule wins for a call, and why"), explain_);

    CLI::App* show = tune_->add_subcommand("show", "Print and compare runs of nccl-tests or rccl-tests");
    show->add_option("LOG", show_.files, "Their output, JSON or CSV")->required();
    show->add_flag("--json", show_.json, "Report in JSON");
    show->add_flag("--svg", show_.svg, "Plot them: to an argument that ends in .svg, or else to stdout");

    CLI::App* learn = tune_->add_subcommand("learn", "Make rules from labelled logs and tables of measurements");
    learn->add_option("INPUT", inputs_, "default=LOG, ALGORITHM/PROTOCOL[/CHANNELS]=LOG, nccl-tests' JSON, or a CSV")
        ->required();
    add_learn_options(*learn, learn_);
    add_sweep_options(*tune_->add_subcommand("sweep", "Run a benchmark with each candidate, and make rules"), sweep_);
  }

  bool chosen() const { return tune_->parsed(); }

  int run() const {
    if (tune_->got_subcommand("lint")) return run_lint(lint_);
    if (tune_->got_subcommand("explain")) return run_explain(explain_);
    if (tune_->got_subcommand("show")) return run_show(show_);
    return tune_->got_subcommand("learn") ? run_learn(inputs_, learn_) : run_sweep(sweep_);
  }

 private:
  CLI::App* tune_;
  LintOptions lint_;
  ExplainOptions explain_;
  ShowOptions show_;
  std::vector<std::string> inputs_;
  LearnOptions learn_;
  SweepOptions sweep_;
};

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
  bool info_json = false;
  const CLI::App* info = add_info(app, info_json);
  BenchOptions bench_options;
  const CLI::App* bench = add_bench(app, bench_options);
  CheckOptions check_options;
  add_check(app, check_options);
  DoctorOptions doctor_options;
  const CLI::App* doctor = add_doctor(app, doctor_options);
  SurveyOptions survey_options;
  const CLI::App* survey = add_survey(app, survey_options);
  StatsOptions stats_options;
  const CLI::App* stats = add_stats(app, stats_options);
  TraceOptions trace_options;
  const CLI::App* trace = add_trace(app, trace_options);
  TuneCommand tune(app);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw BadInput(fmt::format("{}; see `braid {}--help`", error.what(), path_of(app)));
  }
  if (app.get_subcommands().empty()) throw BadInput("no subcommand was given; see `braid --help`");
  if (tune.chosen()) return tune.run();
  if (*stats) return run_stats(stats_options);
  if (*trace) return run_trace(trace_options);

  const host::NcclConf conf = host::read_nccl_conf(read_environment());
  conf.apply();
  if (*info) return run_info(conf, info_json);
  if (*doctor) return run_doctor(conf, doctor_options);
  if (!conf.errors.empty()) throw BadInput(printable(conf.errors.front()));
  for (const std::string& warning : conf.warnings) fmt::print(stderr, "braid: warning: {}\n", printable(warning));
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
