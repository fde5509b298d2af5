#pragma once

#include <optional>

#include "abi/builtin_link.h"
#include "tuner/matcher.h"
#include "tuner/rule_file.h"

namespace braid::abi {

/// One communicator's tuner. The library calls it from one thread at a time.
class Tuner {
 public:
  /// Throws if the job's file is missing or wrong.
  Tuner(const Caller& caller, int abi, size_t nodes, size_t ranks);

  void choose(const tuner::Call& call, float* costs, int algorithms, int protocols, int* channels) noexcept;
  /// For v2, which shows no costs, and takes whatever it is told.
  void name_choice(const tuner::Call& call, bool has_collnet, bool has_nvls, int* algorithm, int* protocol,
                   int* channels) const noexcept;
  /// By the rule last chosen for the collective, because the library now gives only a channel's share of the size.
  void choose_chunk(int collective, int algorithm, int protocol, size_t* chunk_bytes) const noexcept;

 private:
  void apply_rule(const tuner::Call& call, float* costs, int algorithms, int protocols, int* channels);
  void limit_channels(const tuner::Rule& rule, int* channels) const;

  std::shared_ptr<const tuner::RuleFile> file_;
  std::vector<tuner::Rule> named_in_full_;  ///< The rules that v2 can follow.
  tuner::Cells surely_allowed_ = 0;         ///< What NCCL must allow, since ABI v2 does not tell.
  std::optional<tuner::Matcher> matcher_;
  int most_channels_;
  BuiltinLink builtin_;
  std::array<const tuner::Rule*, kCollectives.size()> last_{};
};

}  // namespace braid::abi
