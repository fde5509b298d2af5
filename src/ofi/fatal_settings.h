// libfabric starts its EFA provider on every host, whichever provider is wanted, and that aborts the process on some
// settings. The job would start without braid, so they are dropped.
#pragma once

#include <dlfcn.h>
#include <rdma/fabric.h>

#include <cstdlib>
#include <optional>

#include "base/environment.h"
#include "base/log.h"
#include "base/text.h"

namespace braid::ofi {

/// A value as libfabric reads a switch. Nothing if it is empty or is another word.
inline std::optional<bool> parse_switch(std::string_view value) {
  const std::string word = lower_case(value);
  if (word == "1" || word == "true" || word == "yes" || word == "on") return true;
  if (word == "0" || word == "false" || word == "no" || word == "off") return false;
  return {};
}

inline std::optional<bool> read_switch(const char* name) { return parse_switch(variable(name)); }

/// A variable as libfabric reads a number. 0 if it is unset or is none.
inline int read_number(const char* name) {
  return static_cast<int>(std::strtol(std::string(variable(name)).c_str(), nullptr, 0));
}

inline bool is_set(const char* name) { return std::getenv(name) != nullptr; }

/// Whether registered memory must be hidden from the child of a fork, as before Linux 5.13. libibverbs knows.
inline bool forks_need_care() {
  constexpr int kUnneeded = 2;
  auto* status = reinterpret_cast<int (*)()>(::dlsym(RTLD_DEFAULT, "ibv_is_fork_initialized"));
  return status == nullptr || status() != kUnneeded;
}

inline void drop_setting(const char* name, std::string_view why) {
  if (!is_set(name)) return;
  log::warn("{}={:.80} counts as unset, since libfabric's EFA provider {}; unset it", name, variable(name), why);
  ::unsetenv(name);
}

/// Precedes the start of libfabric.
inline void drop_fatal_settings() {
  if (fi_version() >= FI_VERSION(1, 19))
    for (const char* name : {"FI_EFA_MTU_SIZE", "FI_EFA_TX_IOV_LIMIT", "FI_EFA_RX_IOV_LIMIT"})
      drop_setting(name, "no longer has it, and would abort");
  if (FI_VERSION(1, 19) == fi_version())
    drop_setting("FI_EFA_SHM_MAX_MEDIUM_SIZE", "no longer has it, and would abort");
  if (read_number("FI_EFA_TX_MIN_CREDITS") <= 0)
    drop_setting("FI_EFA_TX_MIN_CREDITS", "would abort unless it is a number above 0");
  if (fi_version() >= FI_VERSION(2, 0) && variable("FI_EFA_IFACE").empty())
    drop_setting("FI_EFA_IFACE", "would abort if it is empty");
  if (!read_switch("FI_EFA_USE_DEVICE_RDMA")) drop_setting("FI_EFA_USE_DEVICE_RDMA", "would abort unless it is 0 or 1");
  const bool fork_safe =
      read_switch("FI_EFA_FORK_SAFE") == true || is_set("RDMAV_FORK_SAFE") || is_set("IBV_FORK_SAFE");
  if (fork_safe && read_switch("FI_EFA_USE_HUGE_PAGE") == true && forks_need_care())
    drop_setting("FI_EFA_USE_HUGE_PAGE", "would abort on it where memory is kept safe from forks");
}

}  // namespace braid::ofi
