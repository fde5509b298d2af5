// braid survey: tests every NIC of every host of a job, and names the bad ones.
#pragma once

#include <string>

#include "cli/survey/plan.h"
#include "cli/team/roster.h"

namespace braid::cli {

struct SurveyOptions {
  survey::Plan plan;
  RosterOptions roster;
  std::string json_file;
  std::string html_file;
  bool json = false;
  bool verbose = false;
};

/// Returns the exit status. Only rank 0 has the verdict, and the others return 0.
int run_survey(const SurveyOptions& options);

}  // namespace braid::cli
