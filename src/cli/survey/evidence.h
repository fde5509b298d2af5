// What the transfers prove. Noise only ever slows a transfer, so one good one clears both of its ends, and blame
// takes repeated failures against ends that are cleared. A NIC can also die on the way, so the ends of a link that
// keeps failing must be cleared again.
#pragma once

#include <map>
#include <set>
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
  size_t first = 0;  ///< For a link: the place of its first transfer.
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

  /// Not the other end of a link that is in doubt, which would only show the link's fault again.
  bool may_witness(uint32_t host, const Side& side) const {
    return host != side.host && !sides_[index(side)].doubted_with.contains(host);
  }

  const std::map<Link, Record>& links() const { return links_; }
  /// The links between live hosts that were never good, and for which neither end is suspected or blamed.
  std::vector<Link> unexplained(uint32_t rail) const;
  /// Whether it has more than one pair of NICs, and none was ever good.
  bool wholly_bad(uint32_t rail) const;

 private:
  struct History {
    double best = 0;
    size_t last_good = 0;
    std::vector<size_t> retests;
    std::set<uint32_t> doubted_with;  ///< The other ends of the links that cost it its clearance.
  };

  void doubt_ends(const Link& link, const Record& record);
  size_t index(const Side& side) const;
  bool cleared(const Side& side) const { return survey_.good(side.rail, best(side)); }

  const Survey& survey_;
  size_t seen_ = 0;
  std::vector<History> sides_;
  std::map<Link, Record> links_;
  std::set<Link> doubted_;
  std::vector<std::array<std::vector<uint32_t>, 2>> witnesses_;
};

}  // namespace braid::cli::survey
