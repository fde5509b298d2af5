// Times of choices, from runs or from NVIDIA's CSV of measurements, in which a sweep keeps its own too.
#pragma once

#include <span>

#include "cli/tune/run.h"
#include "cli/tune/tune.h"

namespace braid::cli {

struct Measurement {
  tuner::Scope scope;
  uint64_t bytes = 0;
  tuner::Choice choice;  ///< A choice of nothing is the library's own.
  double time = 0;       ///< Or anything else of which less is better.
  double in_place = 0;   ///< The same again, or 0. It stands in for a repeat where there is none.
  uint64_t round = 0;    ///< Of a sweep.
};

constexpr tuner::Choice kDefault;

/// `default`, or as `ring/ll/4`.
std::string label_of(const tuner::Choice& choice);

/// Throws if the run is unfit to learn from.
void add_measurements(const Run& run, const tuner::Choice& choice, const LearnOptions& options,
                      std::vector<Measurement>& all);

/// Returns false if the text is no such table.
bool read_measurements(const std::string& file, std::string_view text, std::vector<Measurement>& all);
std::string table_of(std::span<const Measurement> measurements);

}  // namespace braid::cli
