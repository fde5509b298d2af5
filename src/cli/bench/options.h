#pragma once

#include "cli/bench/bench.h"
#include "cli/options.h"

namespace braid::cli {

inline CLI::App* add_bench(CLI::App& app, BenchOptions& options) {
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

}  // namespace braid::cli
