// Turns measurements into rules, for the wins that noise cannot explain.
#pragma once

#include "cli/tune/measurement.h"

namespace braid::cli {

struct Lesson {
  tuner::Rule rule;
  tuner::Range measured;  ///< The sizes that it rests on.
  double least_speedup = 0;
  double most_speedup = 0;
  bool against_default = false;  ///< If the default was not measured, the rival is the slowest choice.
  bool repeated = true;          ///< Or else some of it rests on single runs.
};

/// The rules for one scope do not overlap. Narrower scopes come first.
std::vector<Lesson> judge(std::span<const Measurement> measurements, double least_gain_percent);

}  // namespace braid::cli
