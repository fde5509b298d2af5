// braid tune: checks the tuner's rules, and makes them from measurements. Bad input is thrown as a usage error.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace braid::cli {

struct LintOptions {
  std::string file;
  bool json = false;
};

struct ExplainOptions {
  std::string file;
  std::string collective;
  std::string bytes;
  uint32_t nodes = 0;
  uint32_t ranks = 0;
  uint32_t pipe_ops = 1;
  bool registered = false;
  std::vector<std::string> without;
  bool json = false;
};

struct ShowOptions {
  std::vector<std::string> files;
  bool json = false;
  bool svg = false;
};

/// What `learn` and `sweep` share. The first three, unless empty or 0, replace what the logs say.
struct LearnOptions {
  std::string collective;
  uint32_t nodes = 0;
  uint32_t ranks = 0;
  double least_gain_percent = 5;
  std::string output;
};

struct SweepOptions : LearnOptions {
  std::vector<std::string> command;
  std::vector<std::string> algorithms{"tree", "ring"};
  std::vector<std::string> protocols{"ll", "ll128", "simple"};
  std::vector<int> channels;
  uint32_t rounds = 5;
  double timeout_seconds = 600;
  std::string state;
  bool verbose = false;
};

int run_lint(const LintOptions& options);
int run_explain(const ExplainOptions& options);
int run_show(const ShowOptions& options);
int run_learn(const std::vector<std::string>& inputs, const LearnOptions& options);
int run_sweep(const SweepOptions& options);

}  // namespace braid::cli
