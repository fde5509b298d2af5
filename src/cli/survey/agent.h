// A host's part in the survey.
#pragma once

#include <map>
#include <string>

#include "cli/survey/inventory.h"
#include "cli/survey/probe.h"

namespace braid::cli::survey {

/// A rank's first letter: its version of braid, a blank, and its host's whole name.
std::string greeting();

class Agent {
 public:
  explicit Agent(bool verbose) : verbose_(verbose) {}

  /// Obeys a letter of orders, and returns the answer.
  std::string obey(const std::string& letter);

 private:
  bool verbose_;
  Inventory inventory_;
  std::map<uint32_t, Probe> probes_;  ///< By NIC. They are kept between transfers, as a fabric is slow to start.
};

}  // namespace braid::cli::survey
