#pragma once

#include <span>
#include <vector>

#include "tuner/rule.h"

namespace braid::tuner {

/// Finds the first rule that fits a call on one communicator, by binary search and with no allocation.
class Matcher {
 public:
  /// The rules must outlive it.
  Matcher(std::span<const Rule> rules, uint64_t nodes, uint64_t ranks);

  /// A rule none of whose cells is usable is passed over. Null if no rule is left.
  const Rule* match(const Call& call, Cells usable) const noexcept;
  /// How many rules are for a communicator of this size.
  size_t relevant() const { return relevant_; }

 private:
  /// Rules that differ only in their sizes and choices, cut into steps within which no rule starts or ends.
  class Ladder {
   public:
    explicit Ladder(std::span<const Rule* const> rules = {});
    const Rule* match(uint64_t bytes, Cells usable) const;

   private:
    struct Candidate {
      Cells cells;
      const Rule* rule;
    };

    std::vector<uint64_t> starts_;       ///< Of each step. The first is 0.
    std::vector<uint32_t> offsets_;      ///< Into candidates_, for each step and one more.
    std::vector<Candidate> candidates_;  ///< In the file's order, without those that could never be reached.
  };

  /// For one collective, with buffers registered or not.
  struct Ladders {
    Ladder for_any_ops;
    std::vector<uint64_t> pipe_ops;  ///< Rising, and in step with for_ops.
    std::vector<Ladder> for_ops;
  };

  std::array<std::array<Ladders, 2>, kCollectives.size()> ladders_;
  size_t relevant_ = 0;
};

}  // namespace braid::tuner
