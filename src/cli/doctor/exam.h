// One run of the doctor: what the checks are given, and where their findings go.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/format.h"
#include "cli/doctor/finding.h"
#include "cli/doctor/run.h"
#include "cli/driver/memory.h"

namespace braid::cli::doctor {

class Exam {
 public:
  Exam(const DoctorOptions& chosen, bool for_rccl, host::NcclConf files)
      : options(chosen), rccl(for_rccl), conf(std::move(files)) {}

  const char* library() const { return rccl ? "RCCL" : "NCCL"; }
  bool wants(Check check) const;
  /// A variable just as NCCL gets it. Null if it is not set.
  const std::string* value_of(std::string_view name) const;
  /// `NAME="value"`, and its `file:line` if it has one. It must be set.
  std::string quote(std::string_view name) const;

  /// A child process may call these too, while its parent waits.
  void add(const Finding& finding);
  void ok(Check check, std::string subject, std::string text) {
    add({check, Verdict::ok, std::move(subject), std::move(text), ""});
  }
  /// For a message of the plugin's or of `braid info`'s, most of which end in `; ` and the next step.
  void relay(Check check, Verdict verdict, const std::string& message, const std::string& usual_fix);
  /// Those of the checks that are wanted, by check.
  std::vector<Finding> findings() const;

  /// Runs `job` in a child, for a bounded time.
  Outcome attempt(const std::function<void()>& job) const;
  /// Does so if one of these checks is wanted. If the job does not finish, none of them looks fine.
  /// `step` completes the sentence "it hung while ...".
  void isolate(std::initializer_list<Check> checks, const char* step, const std::function<void()>& job);

  const DoctorOptions& options;
  const bool rccl;
  const host::NcclConf conf;
  Settings settings;  ///< With each bad one as if it were unset.

 private:
  Pages sheet_{size_t{16} << 20U, Pages::Scope::with_children};
  Shared<size_t> written_;
};

}  // namespace braid::cli::doctor
