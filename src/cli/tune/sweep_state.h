#pragma once

#include <set>

#include "cli/tune/measurement.h"

namespace braid::cli {

/// What a sweep has found so far, in a file that `learn` can read too.
class SweepState {
 public:
  /// Reads the file if there is one. Throws if that is from another sweep.
  explicit SweepState(const SweepOptions& options);

  /// Each saves the file.
  void add(uint64_t round, const tuner::Choice& choice, std::span<const Measurement> some);
  /// For good, and with its measurements: what has failed once is not worth a rule, however fast it was.
  void leave_out(const tuner::Choice& choice);

  bool is_left_out(const tuner::Choice& choice) const { return left_out_.contains(label_of(choice)); }
  bool has(uint64_t round, const tuner::Choice& choice) const { return done_.contains({round, choice}); }
  size_t runs() const { return done_.size(); }
  const std::string& path() const { return path_; }
  const std::vector<Measurement>& measurements() const { return measurements_; }

 private:
  void save() const;

  std::string identity_;
  std::string path_;
  std::vector<Measurement> measurements_;
  std::set<std::pair<uint64_t, tuner::Choice>> done_;
  std::set<std::string> left_out_;
};

}  // namespace braid::cli
