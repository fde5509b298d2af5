#pragma once

#include "cli/options.h"
#include "cli/tune/tune.h"
#include "tuner/columns.h"

namespace braid::cli {

inline CLI::Option* add_count(CLI::App& command, const char* name, uint32_t& count, const char* help) {
  return command.add_option(name, count, help)->check(between(1, INT32_MAX))->type_name("N");
}

inline void add_learn_options(CLI::App& command, LearnOptions& options) {
  command.add_option("-o,--output", options.output, "Write the rules here (default: stdout)")->type_name("FILE");
  command.add_option("--min-gain", options.least_gain_percent, "The least win worth a rule, however small the noise")
      ->check(between(0, 1000))
      ->type_name("PERCENT")
      ->capture_default_str();
  command.add_option("--collective", options.collective, "For logs that do not name it")->type_name("NAME");
  add_count(command, "--nodes", options.nodes, "The communicator's nodes (default: as the log says)");
  add_count(command, "--ranks", options.ranks, "The communicator's ranks (default: as the log says)");
}

inline void add_explain_options(CLI::App& command, ExplainOptions& options) {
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

inline void add_sweep_options(CLI::App& command, SweepOptions& options) {
  command.add_option("COMMAND", options.command, "After --, what starts nccl-tests or rccl-tests")->required();
  const auto lists = {command.add_option("--algorithms", options.algorithms, "Those to try")->capture_default_str(),
                      command.add_option("--protocols", options.protocols, "Those to try")->capture_default_str(),
                      command.add_option("--channels", options.channels, "Limits on channels to try, besides none")
                          ->check(between(1, tuner::kMostChannels))};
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

}  // namespace braid::cli
