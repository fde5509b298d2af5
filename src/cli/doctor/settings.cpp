// Settings that are misspelt, out of range or at odds.
#include <fmt/ranges.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/text.h"
#include "cli/doctor/checks.h"
#include "cli/info/info.h"

namespace braid::cli::doctor {
namespace {

/// Variables that decide how a job uses the network, and that braid's own table lacks.
constexpr std::string_view kOthers[] = {"NCCL_NET",
                                        "NCCL_NET_PLUGIN",
                                        "NCCL_TUNER_PLUGIN",
                                        "NCCL_CONF_FILE",
                                        "NCCL_PROTO",
                                        "NCCL_ALGO",
                                        "NCCL_DEBUG",
                                        "NCCL_CROSS_NIC",
                                        "NCCL_NET_GDR_LEVEL",
                                        "NCCL_DMABUF_ENABLE",
                                        "FI_MR_CACHE_MONITOR",
                                        "FI_CXI_RX_MATCH_MODE",
                                        "FI_CXI_RDZV_PROTO",
                                        "FI_CXI_RDZV_THRESHOLD",
                                        "FI_CXI_DISABLE_HOST_REGISTER",
                                        "HSA_FORCE_FINE_GRAIN_PCIE"};

struct Override {
  const char* winner;
  const char* loser;
};

constexpr Override kOverrides[] = {{"BRAID_NICS", "NCCL_IB_HCA"},
                                   {"BRAID_PATHS", "NCCL_IB_QPS_PER_CONNECTION"},
                                   {"NCCL_IB_GID_INDEX", "NCCL_IB_ADDR_FAMILY"},
                                   {"NCCL_IB_GID_INDEX", "NCCL_IB_ADDR_RANGE"}};

/// Other libraries have hundreds of variables, so only a very near miss counts.
bool is_slip_for(std::string_view typed, std::string_view real) {
  constexpr size_t kLongName = 18;
  const std::string from = lower_case(typed);
  const std::string to = lower_case(real);
  const bool swapped = std::ranges::is_permutation(from, to);
  return edit_distance(from, to) <= (swapped || real.size() >= kLongName ? 2U : 1U);
}

void find_slips(Exam& exam) {
  std::vector<std::string_view> known(std::begin(kOthers), std::end(kOthers));
  for (const Setting& setting : setting_table())
    if (!setting.name.starts_with("BRAID_")) known.push_back(setting.name);
  for (const auto& variable : exam.conf.environment) {
    const std::string& name = variable.first;
    // RCCL has variables of its own that differ from NCCL's by that one letter.
    if (name.size() > 80 || name.starts_with("RCCL_") || std::ranges::count(known, name) > 0) continue;
    const auto meant = std::ranges::find_if(known, [&](std::string_view real) { return is_slip_for(name, real); });
    if (meant != known.end())
      exam.add({Check::settings, Verdict::warning, name,
                exam.conf.located(name, formatted("{:?} looks like a misspelt {}", name, *meant)),
                "correct the name, or unset it"});
  }
}

void find_overrides(Exam& exam) {
  const auto is_set = [&](std::string_view name) {
    return !std::ranges::find(setting_table().begin(), setting_table().end(), name, &Setting::name)
                ->given(exam.conf.environment)
                .empty();
  };
  for (const auto& [winner, loser] : kOverrides)
    if (is_set(winner) && is_set(loser))
      exam.add({Check::settings, Verdict::warning, loser,
                formatted("{} has no effect beside {}", exam.quote(loser), exam.quote(winner)), "unset one of them"});
}

void explain_ib_timeout(Exam& exam) {
  constexpr const char* kTimeout = "NCCL_IB_TIMEOUT";
  constexpr double kUnitSeconds = 4.096e-6;
  constexpr double kLeastPatience = 0.05;
  const Settings& settings = exam.settings;
  if (!settings.ib_timeout) return;
  const std::string fix = "unset it, and braid derives it from BRAID_PATH_TIMEOUT";
  if (*settings.ib_timeout == 0)
    return exam.add({Check::settings, Verdict::warning, kTimeout,
                     exam.quote(kTimeout) + " makes the NIC wait for ever before it repeats a packet", fix});
  const double wait = std::ldexp(kUnitSeconds, static_cast<int>(*settings.ib_timeout));
  const double total = wait * static_cast<double>(*settings.ib_retries + 1);
  const std::string text = formatted("{} makes the NIC repeat a packet after {:.3g} s, and give up after {:.3g} s",
                                     exam.quote(kTimeout), wait, total);
  if (total < kLeastPatience)
    return exam.add({Check::settings, Verdict::warning, kTimeout, text + ", which brief congestion outlasts", fix});
  if (wait * 1e9 > static_cast<double>(*settings.peer_timeout_ns))
    return exam.add({Check::settings, Verdict::warning, kTimeout, text + ", beyond BRAID_PEER_TIMEOUT", fix});
  exam.ok(Check::settings, kTimeout, text);
}

/// NCCL takes the home folder from the user's account, and this command from HOME.
void compare_homes(Exam& exam) {
  const passwd* account = ::getpwuid(::getuid());
  const std::string* home = exam.value_of("HOME");
  if (account == nullptr || !bare_value(exam.conf.environment, "NCCL_CONF_FILE").empty()) return;
  const char* name = exam.rccl ? ".rccl.conf" : ".nccl.conf";
  const Path theirs = Path(account->pw_dir) / name;
  const Path ours = home != nullptr ? Path(*home) / name : Path();
  std::error_code ignored;
  const bool either = std::filesystem::exists(theirs, ignored) || std::filesystem::exists(ours, ignored);
  if (either && !std::filesystem::equivalent(theirs, ours, ignored))
    exam.add(
        {Check::settings, Verdict::warning, "HOME",
         formatted("{} reads {}, while this report goes by HOME, which is elsewhere", exam.library(), theirs.string()),
         "name the file in NCCL_CONF_FILE"});
}

void check_trace_folder(Exam& exam) {
  if (exam.settings.trace_folder.empty()) return;
  std::error_code ignored;
  Path nearest = std::filesystem::absolute(exam.settings.trace_folder, ignored);
  while (nearest.has_relative_path() && !std::filesystem::exists(nearest, ignored)) nearest = nearest.parent_path();
  if (!std::filesystem::is_directory(nearest, ignored) || ::access(nearest.c_str(), W_OK | X_OK) < 0)
    exam.add({Check::settings, Verdict::fault, "BRAID_TRACE",
              formatted("{}: this user cannot write in {}", exam.quote("BRAID_TRACE"), nearest.string()),
              "name another folder, or unset it"});
}

}  // namespace

void check_settings(Exam& exam) {
  Info info;
  exam.settings = gather_settings(info, exam.conf);
  for (const std::string& error : info.errors) exam.relay(Check::settings, Verdict::fault, error, "correct it");
  for (const std::string& warning : info.warnings) exam.relay(Check::settings, Verdict::warning, warning, "correct it");
  find_slips(exam);
  find_overrides(exam);
  explain_ib_timeout(exam);
  compare_homes(exam);
  check_trace_folder(exam);
  if (std::ranges::all_of(exam.findings(), [](const Finding& finding) { return finding.verdict == Verdict::ok; }))
    exam.ok(Check::settings, "",
            formatted("nothing is amiss in the environment{}{}", exam.conf.files.empty() ? "" : " or ",
                      fmt::join(exam.conf.files, " or ")));
}

}  // namespace braid::cli::doctor
