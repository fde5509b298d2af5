// The net plugin's part in tuning. NCCL compares nothing between ranks, and those that choose differently hang, so each
// tells its peers which rules it has. Inline, as `braid info` does the same.
#pragma once

#include "base/text.h"
#include "core/module.h"
#include "tuner/rule_file.h"

namespace braid::abi {

class TunerGuard {
 public:
  /// For the job's environment as it is now.
  static TunerGuard of_job() {
    TunerGuard guard;
    guard.plugin_ = lower_case(variable("NCCL_TUNER_PLUGIN"));
    if (guard.plugin_ != "none") guard.file_ = tuner::job_rules();
    return guard;
  }

  /// For Identity::rules. With no name, a tuner under the default name or RCCL's own may still read the file.
  std::string rules() const {
    if (!file_ || file_->digest.empty()) return {};
    return file_->digest + (plugin_.empty() ? " without NCCL_TUNER_PLUGIN" : "");
  }

  /// Why braid's tuner, if that is the one, will fail.
  std::string error() const { return is_ours() && file_ ? file_->error : ""; }

  /// Left alone, NCCL connects for an algorithm when it is first chosen. Ranks that differ would then wait for each
  /// other in NCCL's own bootstrap, before they ever meet here.
  std::optional<Export> export_early_connections() const {
    if (!is_ours()) return {};
    return export_one("NCCL_RUNTIME_CONNECT", "0");
  }

 private:
  bool is_ours() const { return plugin_ == "braid" || plugin_.ends_with("tuner-braid.so"); }

  std::string plugin_;
  std::shared_ptr<const tuner::RuleFile> file_;
};

}  // namespace braid::abi
