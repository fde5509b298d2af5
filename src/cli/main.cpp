// The braid command's options. Each subcommand's work is in the file of its name.
#include <CLI/CLI.hpp>
#include <cstdlib>

#include "base/text.h"
#include "cli/bench.h"
#include "cli/check.h"
#include "cli/info.h"
#include "cli/outcome.h"

namespace braid::cli {
namespace {

/// CLI::Range lets "nan" through, and prints its bounds with six decimals.
CLI::Validator between(double low, double high) {
  const std::string range = fmt::format("from {:.10g} to {:.10g}", low, high);
  return {[=](const std::string& text) {
            const double value = std::strtod(text.c_str(), nullptr);
            return value >= low && value <= high ? "" : fmt::format("{} is not a number {}", text, range);
          },
          ""};
}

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

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    throw BadInput(
        fmt::format("{}; see `braid {}--help`", error.what(), chosen.empty() ? "" : chosen.front()->get_name() + " "));
  }
  if (app.get_subcommands().empty()) throw BadInput("no subcommand was given; see `braid --help`");

  const host::NcclConf conf = host::read_nccl_conf(read_environment());
  conf.apply();
  if (*info) return run_info(conf, info_json);
  if (!conf.errors.empty()) throw BadInput(printable(conf.errors.front()));
  for (const std::string& warning : conf.warnings) fmt::print(stderr, "braid: warning: {}\n", printable(warning));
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
  } catch (const std::exception& error) {
    conclude({Status::fail, error.what()});
  }
}
