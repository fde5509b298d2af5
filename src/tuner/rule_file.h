// The file of rules.
#pragma once

#include <memory>
#include <vector>

#include "tuner/rule.h"

namespace braid::tuner {

constexpr size_t kMaxFileBytes = 8 << 20;
constexpr size_t kMaxRules = 65536;
/// Of errors, and of warnings. The search for more stops there.
constexpr size_t kMaxFindings = 1000;

struct Finding {
  size_t line = 0;
  std::string text;
};

struct ParsedRules {
  std::vector<Rule> rules;
  std::vector<Finding> errors;
  std::vector<Finding> warnings;  ///< Of its headers.
};

ParsedRules parse_rules(std::string_view text);

/// A file as it was when a job read it.
struct RuleFile {
  std::string path;
  std::vector<Rule> rules;  ///< None if there is an error.
  std::string error;        ///< The first, with the file and line.
  /// The same for files that say the same, whatever their comments, spelling and place. Empty if one says nothing.
  std::string digest;
};

/// The file that NCCL_TUNER_CONFIG_FILE names, or null. While anyone holds it, it is not read again: an edit in the
/// middle of a job would reach some ranks' next communicator and not the others'.
std::shared_ptr<const RuleFile> job_rules();

}  // namespace braid::tuner
