// Rank 0's part: it gives every order, its own host's too, and hears every answer.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/survey/agent.h"
#include "cli/survey/survey.h"
#include "cli/team/team.h"

namespace braid::cli::survey {

class Leader {
 public:
  Leader(Team& team, Agent& agent, Survey& survey) : team_(team), agent_(agent), survey_(survey) {}

  /// Fills in the survey's hosts. The lowest rank of each works for it. Throws BadInput if there is nothing to survey.
  void find_hosts();
  /// A Measure.
  std::vector<Transfer> measure(const std::vector<Link>& links);
  /// Ends the other ranks. If one is lost, MPI can only abort, and this process may end with `status` too.
  void dismiss(int status);

 private:
  void call_roll();
  /// By host. One that does not answer gets an error, and has no entry in the result.
  std::map<uint32_t, std::string> ask(const std::map<uint32_t, std::vector<Order>>& orders);
  /// Each link has an order, which both its ends get. Returns the replies of the sender and the receiver of each link,
  /// one after the other.
  std::vector<Reply> ask_ends(const std::vector<Link>& links, const std::vector<Order>& common);
  void note_memory(uint32_t rail, uint32_t host, const Reply& prepared);

  Team& team_;
  Agent& agent_;
  Survey& survey_;
  std::vector<int> ranks_;  ///< By host. One that never joined has its own too.
  bool lost_any_ = false;
};

}  // namespace braid::cli::survey
