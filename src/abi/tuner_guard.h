// The net plugin's part in tuning. NCCL compares nothing between ranks, and those that choose differently hang, so each
// tells its peers which rules it has. Inline, as `braid info` does the same.
#pragma once

#include "base/text.h"
#include "core/module.h"
#include "tuner/rule_file.h"

namespace braid::abi {

class TunerGuard {
 public:
  /// For the job's environment as it is now. `departure` is NetworkTuning's.
  static TunerGuard of_job(std::string departure = {}) {
    TunerGuard guard;
    guard.departure_ = std::move(departure);
    guard.plugin_ = lower_case(variable("NCCL_TUNER_PLUGIN"));
    if (guard.plugin_ != "none") guard.file_ = tuner::job_rules();
    return guard;
  }

  /// Whether the job asks for a tuner other than braid's, or for none.
  static bool names_another() {
    const std::string plugin = lower_case(variable("NCCL_TUNER_PLUGIN"));
    return !plugin.empty() && !is_ours(plugin);
  }

  /// For Identity::rules. With no name, a tuner under the default name or RCCL's own may still read the file.
  std::string rules() const {
    if (!file_ || file_->digest.empty()) return departure_.empty() ? "" : "none, and " + departure_;
    return file_->digest + (plugin_.empty() ? " without NCCL_TUNER_PLUGIN" : "") +
           (departure_.empty() ? "" : ", and " + departure_);
  }

  /// Why braid's tuner, if that is the one, will fail.
  std::string error() const { return is_ours(plugin_) && file_ ? file_->error : ""; }

  /// Left alone, NCCL connects for an algorithm when it is first chosen. Ranks that differ would then wait for each
  /// other in NCCL's own bootstrap, before they ever meet here.
  std::optional<Export> export_early_connections() const {
    if (!is_ours(plugin_)) return {};
    return export_one("NCCL_RUNTIME_CONNECT", "0");
  }

 private:
  static bool is_ours(std::string_view plugin) { return plugin == "braid" || plugin.ends_with("tuner-braid.so"); }

  std::string plugin_;
  std::string departure_;
  std::shared_ptr<const tuner::RuleFile> file_;
};

}  // namespace braid::abi
