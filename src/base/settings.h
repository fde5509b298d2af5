#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/clock.h"
#include "base/environment.h"

namespace braid {

/// The value of every setting. Empty text and a missing number mean that braid chooses.
struct Settings {
  std::string backend;
  std::string nics;
  std::string mover;
  bool mover_by_alias = false;
  std::string protocols;
  std::string provider;
  std::string tcp_interface;
  std::string efa_fabric;
  std::string socket_ifname;
  bool socket_ifname_by_alias = false;
  std::string socket_family;
  std::string ports;
  std::string rules_file;
  std::optional<uint64_t> paths;
  std::optional<uint64_t> workers;
  std::optional<uint64_t> worker_spin_ns;
  std::optional<uint64_t> chunk_bytes;
  std::optional<uint64_t> eager_bytes;
  std::optional<uint64_t> path_timeout_ns;
  std::optional<uint64_t> peer_timeout_ns;
  std::optional<uint64_t> dmabuf;
  std::optional<uint64_t> gin;
  std::optional<uint64_t> tune;
  std::optional<uint64_t> stats;
  std::string trace_folder;
  std::optional<uint64_t> trace_bytes;

  std::string verbs_library;
  std::string ib_hca;
  std::string ib_family;
  std::string ib_range;
  std::optional<uint64_t> ib_disable;
  std::optional<uint64_t> ib_gid_index;
  std::optional<uint64_t> ib_timeout;
  std::optional<uint64_t> ib_retries;
  std::optional<uint64_t> ib_paths;
  std::optional<uint64_t> ib_pkey;
  std::optional<uint64_t> ib_level;
  std::optional<uint64_t> ib_class;
  std::optional<uint64_t> ib_grant_class;
  std::optional<uint64_t> ib_relaxed;
  std::optional<uint64_t> ib_adaptive;
  std::optional<uint64_t> ib_adaptive_bytes;
  std::optional<uint64_t> ib_ece;
  std::optional<uint64_t> ib_data_direct;
  std::optional<uint64_t> ib_merge;
  std::optional<uint64_t> ib_flush_disable;
  std::optional<uint64_t> ib_flush_page;
  std::string ionic_lock_free;
  std::optional<uint64_t> mlx5_single_threaded;

  std::string mrc_library;
  std::string mrc_shim;
  std::string shim_mrc_library;
  std::string shim_verbs_library;
  std::optional<uint64_t> mrc_immediates;
  std::optional<uint64_t> mrc_entropy_profile;
  std::optional<uint64_t> mrc_congestion_profile;

  /// About other programs' settings whose values are odd.
  std::vector<std::string> warnings;
  /// A variable which shows that the job expects RDMA, if there is one.
  std::string sign_of_rdma;

  bool names_mrc() const { return !mrc_library.empty() || !mrc_shim.empty() || !shim_mrc_library.empty(); }
};

/// What a choice between AF_INET and AF_INET6 says, if it was made.
inline std::optional<bool> wants_ipv4(const std::string& family) {
  return family.empty() ? std::nullopt : std::optional(family == "AF_INET");
}

/// A row of the one table from which parsing, `braid info` and the manual's settings page come.
struct Setting {
  enum class Type { text, subnet, ports, choice, count, size, duration };

  std::string_view name;
  Type type;
  std::variant<std::string Settings::*, std::optional<uint64_t> Settings::*> field;
  /// For a number, its lowest and highest value as a user would type them. For a choice, all the choices.
  std::initializer_list<std::string_view> range;
  /// The default as a user would type it, or empty where braid chooses; `automatic` then says how.
  std::string_view preset;
  std::string_view automatic;
  std::string_view meaning;
  /// NCCL's way of writing that it is not set.
  std::string_view neutral = {};
  /// For another program's count: what its owner makes of a number beyond the range. If that is beyond it too, or there
  /// is no such rule, the setting counts as unset.
  int64_t (*beyond)(int64_t number, int64_t highest) = nullptr;

  /// Only braid's own settings are ever refused.
  bool ours() const { return name.starts_with("BRAID_"); }
  std::string_view lowest() const { return *range.begin(); }
  std::string_view highest() const { return *std::prev(range.end()); }
  /// What it accepts, in words.
  std::string accepts() const;
  /// What the environment says, without blanks or quotes around it. Empty if it is not set.
  std::string_view given(const Environment& environment) const;
};

std::span<const Setting> setting_table();

/// Throws an Error that names the first bad setting of braid's own. Any other gets the meaning that its owner gives it.
Settings parse_settings(const Environment& environment);

/// A warning for each variable that looks like one of ours but is not, with the nearest real name.
std::vector<std::string> misspelt_settings(const Environment& environment);

/// The network settings of NCCL, RCCL and aws-ofi-nccl that are set, and have no effect on braid.
std::vector<std::string> unused_settings(const Environment& environment, bool on_verbs);

}  // namespace braid
