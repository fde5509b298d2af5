#pragma once

#include <braid/nccl_net.h>

#include <cerrno>
#include <exception>
#include <memory>
#include <string>
#include <system_error>
#include <utility>

#include "base/format.h"

namespace braid {

/// Whose fault an error is, in NCCL's terms.
enum class Fault {
  system = BRAID_NCCL_SYSTEM_ERROR,
  internal = BRAID_NCCL_INTERNAL_ERROR,
  argument = BRAID_NCCL_INVALID_ARGUMENT,
  usage = BRAID_NCCL_INVALID_USAGE,
  remote = BRAID_NCCL_REMOTE_ERROR,
};

/// One line for the operator: the cause, both ends and the next step. Caught at the plugin ABI.
class Error : public std::exception {
 public:
  template <class... Args>
  Error(Fault fault, fmt::format_string<Args...> format, Args&&... args)
      : fault_(fault), text_(std::make_shared<const std::string>(formatted(format, std::forward<Args>(args)...))) {}

  Fault fault() const { return fault_; }
  const char* what() const noexcept override { return text_->c_str(); }

 private:
  Fault fault_;
  /// Copies in several threads share it. std::runtime_error would count them inside libstdc++, where TSan cannot see.
  std::shared_ptr<const std::string> text_;
};

constexpr const char* kMemoryAdvice = "raise `ulimit -v` or the job's memory limit, or run fewer ranks on this host";

/// An errno value in words, with the limit to raise where it stands for one.
inline std::string describe_errno(int code) {
  std::string text = std::generic_category().message(code);
  if (code == EMFILE) text += "; raise `ulimit -n`";
  if (code == ENFILE) text += "; raise the sysctl fs.file-max";
  if (code == ENOMEM) text += formatted("; {}", kMemoryAdvice);
  return text;
}

/// For closing, which must go on whatever it lacks. Returns whether `step` ran to its end.
template <class Step>
bool despite_no_memory(Step step) {
  try {
    step();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

/// Returns the result of a system call, or throws if it failed.
inline int checked(int result, const char* doing) {
  if (result < 0) throw Error(Fault::system, "cannot {}: {}", doing, describe_errno(errno));
  return result;
}

}  // namespace braid
