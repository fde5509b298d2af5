// What `braid why` concludes.
#pragma once

#include "cli/why/evidence.h"

namespace braid::cli::why {

struct Place {
  std::string host;
  std::string nic;
};

struct Finding {
  std::string_view kind;
  std::string_view scope;  ///< "rank", "host", "nic", "link" or "network".
  std::string message;
  Place place;
  Place far_end;  ///< Of a link.
  int32_t rank = stats::kNoRank;
  int32_t pid = 0;
};

struct Account {
  std::vector<Finding> faults;
  std::vector<std::string> doubts;  ///< Why it cannot tell, or what the faults leave unexplained.
  std::vector<std::string> notes;
  std::vector<std::string> silent_hosts;  ///< Those of peers, which gave no report.
  bool stuck = false;                     ///< Whether some rank cannot go on, whatever the cause.
  size_t ranks = 0;
  size_t hosts = 0;
  size_t waiting_ranks = 0;
  double longest_wait = 0;
};

Account account_of(const Evidence& evidence, double patience);
/// Its two halves. The second needs what the first has found.
void judge_network(const Evidence& evidence, Account& account);
void judge_ranks(const Evidence& evidence, double patience, Account& account);

std::string text_of(const Account& account);
std::string json_of(const Account& account);

/// "a, b, c and 4 more".
std::string some_of(const std::vector<std::string>& names);

}  // namespace braid::cli::why
