// What the transfers prove. Noise only ever slows a transfer, so one good one clears both of its ends, and blame
// takes repeated failures against ends that are cleared.
#pragma once

#include <map>
#include <vector>

#include "cli/survey/survey.h"

namespace braid::cli::survey {

/// The retests that a suspect must fail.
constexpr uint32_t kRetests = 2;

/// The sending or the receiving half of a NIC.
struct Side {
  uint32_t rail;
  uint32_t host;
  Direction direction;
};

enum class Standing {
  cleared,
  suspected,
  blamed,
  unknowable,  ///< There is no cleared end to try it against.
};

/// Some transfers in sum.
struct Record {
  void add(const Transfer& transfer);
  /// For a link: whether it has had its first try and its retests.
  bool settled() const { return count > kRetests; }

  uint32_t count = 0;
  double best = 0;
  std::string error;  ///< The last.
};

class Evidence {
 public:
  /// The survey must have its references.
  explicit Evidence(const Survey& survey);
  /// Takes in the transfers and the losses of hosts since the last call.
  void update();

  Standing standing(const Side& side) const;
  /// The side's retests against cleared ends.
  Record fair_retests(const Side& side) const;
  double best(const Side& side) const { return sides_[index(side)].best; }
  /// Whether the host has sent on the rail, or tried to.
  bool met(uint32_t rail, uint32_t host) const;
  /// The live hosts that are cleared in this direction.
  const std::vector<uint32_t>& witnesses(uint32_t rail, Direction direction) const;

  const std::map<Link, Record>& links() const { return links_; }
  /// The links between live hosts that were never good, and for which neither end is suspected or blamed.
  std::vector<Link> unexplained(uint32_t rail) const;
  /// Whether it has more than one pair of NICs, and none was ever good.
  bool wholly_bad(uint32_t rail) const;

 private:
  struct History {
    double best = 0;
    std::vector<size_t> retests;
  };

  size_t index(const Side& side) const;
  bool cleared(const Side& side) const { return survey_.good(side.rail, best(side)); }

  const Survey& survey_;
  size_t seen_ = 0;
  std::vector<History> sides_;
  std::map<Link, Record> links_;
  std::vector<std::array<std::vector<uint32_t>, 2>> witnesses_;
};

}  // namespace braid::cli::survey
