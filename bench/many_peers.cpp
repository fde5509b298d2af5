// What one rank of a large job costs a net plugin. It needs no GPU and no NCCL. bench/scale.py runs it for each target.
#include <fcntl.h>
#include <sched.h>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "base/descriptor.h"
#include "base/format.h"
#include "scale/job.h"

namespace braid::scale {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Usage, descriptors, tcp_connections, listening_ports, threads, resident_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Holds, count, over_100_us, longest_us)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Figures, set_up_cpu_seconds, close_cpu_seconds, usage, idle_share,
                                   usual_round_seconds, longest_round_seconds, set_up_holds, stream_holds,
                                   descriptors_left, false_failovers, failovers)

namespace {

void enter(const std::string& network) {
  if (network.empty()) return;
  const Descriptor file(::open(network.c_str(), O_RDONLY | O_CLOEXEC));
  cli::require_system(::setns(file.get(), CLONE_NEWNET) == 0, "enter a network namespace");
}

int run_command(int argc, char** argv) {
  Job job;
  std::string hub_network;
  std::string peer_network;
  std::string command;
  CLI::App app("Measures one rank with many peers, and prints its figures as JSON.");
  app.option_defaults()->always_capture_default();
  app.add_option("plugin", job.plugin, "The net plugin's library")->required();
  app.add_option("--peers", job.peers, "Of each communicator")->check(CLI::Range(1, 32768));
  app.add_option("--communicators", job.communicators)->check(CLI::Range(1, 1024));
  app.add_option("--processes", job.processes, "That play the peers")->check(CLI::Range(1, 1024));
  app.add_option("--bytes", job.bytes, "Of each message")->check(CLI::Range(8, 1 << 30));
  app.add_option("--rounds", job.rounds, "Of all-to-all")->check(CLI::PositiveNumber);
  app.add_option("--idle", job.idle_seconds, "Seconds of rest")->check(CLI::Range(0.0, 3600.0));
  app.add_option("--stream", job.stream_seconds, "Seconds of further rounds")->check(CLI::Range(0.0, 3600.0));
  app.add_option("--disturb", command, "A shell runs it a quarter of the way through those");
  app.add_flag("--probe-lock", job.probes_lock, "Finds how long other threads hold up data calls");
  app.add_option("--hub-network", hub_network, "The file of a network namespace")->check(CLI::ExistingFile);
  app.add_option("--peer-network", peer_network, "The same for the peers")->check(CLI::ExistingFile);
  app.add_option("--deadline", job.deadline_seconds, "In seconds")->check(CLI::Range(1.0, 86400.0));
  CLI11_PARSE(app, argc, argv);
  job.processes = std::min(job.processes, job.peers);
  job.prepare = [&](bool hub) { enter(hub ? hub_network : peer_network); };
  job.disturb = [&] { cli::require(std::system(command.c_str()) == 0, "`{}` failed", command); };

  const auto [outcome, figures] = run(job);
  if (outcome.status != cli::Status::pass) {
    print_to(stderr, "many-peers: {}\n", outcome.detail);
    return 1;
  }
  print_to(stdout, "{}\n", nlohmann::json(figures).dump());
  return 0;
}

}  // namespace
}  // namespace braid::scale

int main(int argc, char** argv) try {
  return braid::scale::run_command(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "many-peers: %s\n", error.what());
  return 1;
}
