// What the doctor has to say. Scripts depend on these names.
#pragma once

#include <array>
#include <string>
#include <string_view>

namespace braid::cli::doctor {

/// In the order of the report.
enum class Check : char {
  settings,
  plugin,
  tuner,
  backend,
  slingshot,
  port,
  speed,
  gid,
  mtu,
  memlock,
  descriptors,
  gpudirect,
  acs,
  iommu,
  loopback
};
constexpr std::array kCheckNames{"settings",    "plugin",    "tuner", "backend", "slingshot",
                                 "port",        "speed",     "gid",   "mtu",     "memlock",
                                 "descriptors", "gpudirect", "acs",   "iommu",   "loopback"};

enum class Verdict : char { ok, unknown, warning, fault };
constexpr std::array kVerdictNames{"ok", "unknown", "warning", "fault"};

inline std::string_view word_for(Check check) { return kCheckNames[static_cast<size_t>(check)]; }
inline std::string_view word_for(Verdict verdict) { return kVerdictNames[static_cast<size_t>(verdict)]; }

struct Finding {
  Check check;
  Verdict verdict;
  std::string subject;  ///< A NIC, a device, a bus id or a variable. Empty for the node as a whole.
  std::string text;
  std::string fix;  ///< Empty only if all is well.
};

}  // namespace braid::cli::doctor
