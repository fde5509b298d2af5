#include "cli/team/roster.h"

#include <algorithm>
#include <array>

#include "base/format.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/team/host_list.h"
#include "host/machine.h"

namespace braid::cli {
namespace {

struct Launcher {
  const char* rank;
  const char* ranks;            ///< Null if it does not tell.
  const char* proof = nullptr;  ///< Another variable that must be set.
};

constexpr Launcher kTorch{"RANK", "WORLD_SIZE"};
constexpr Launcher kTorchrun{kTorch.rank, kTorch.ranks, "TORCHELASTIC_RUN_ID"};
constexpr Launcher kSlurm{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"};
/// The innermost comes first: srun may start mpirun, and either may start torchrun. PyTorch's variables alone come
/// late, as a job script may export one value of them to all ranks.
constexpr std::array kLaunchers{kTorchrun,
                                Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                Launcher{"PMI_RANK", "PMI_SIZE"},
                                kSlurm,
                                kTorch,
                                Launcher{"JOB_COMPLETION_INDEX", nullptr}};

bool has_started(const Launcher& launcher, const Environment& environment) {
  return std::ranges::all_of(std::array{launcher.rank, launcher.ranks, launcher.proof}, [&](const char* name) {
    return name == nullptr || !bare_value(environment, name).empty();
  });
}

int number_in(const Environment& environment, const char* name) {
  const std::optional<int> number = parse_all<int>(bare_value(environment, name));
  if (number && *number >= 0) return *number;
  throw BadInput(printable(formatted("{}={:.80} is not a number of a rank or of ranks; give --rank and --ranks", name,
                                     bare_value(environment, name))));
}

/// Names come first, as asking for the address of each would be slow.
int place_among(const std::vector<std::string>& hosts) {
  const std::string own = lower_case(host::host_name());
  std::vector<int> named;
  for (int rank = 0; rank < std::ssize(hosts); ++rank)
    if (lower_case(hosts[rank].substr(0, hosts[rank].find('.'))) == own) named.push_back(rank);
  if (named.size() == 1) return named[0];
  std::vector<int> found;
  for (int rank = 0; rank < std::ssize(hosts); ++rank)
    if (is_this_host(hosts[rank])) found.push_back(rank);
  if (found.size() == 1) return found[0];
  if (found.empty())
    throw BadInput(
        formatted("{} is not in the list of hosts; run the same command on each host of the list, as with "
                  "pdsh, or give --rank",
                  own));
  throw BadInput(
      formatted("{} and {} are both this host; leave one out, or give --rank", hosts[found[0]], hosts[found[1]]));
}

void ask_launcher(const Launcher& launcher, const RosterOptions& options, const Environment& environment,
                  Roster& roster) {
  if (!options.rank) roster.rank = number_in(environment, launcher.rank);
  if (!options.ranks && launcher.ranks != nullptr) roster.ranks = number_in(environment, launcher.ranks);
  roster.job =
      formatted("{}{}", bare_value(environment, "SLURM_JOB_ID"), bare_value(environment, "TORCHELASTIC_RUN_ID"));
  if (std::string_view(launcher.rank) == kTorch.rank) roster.leader.host = bare_value(environment, "MASTER_ADDR");
  // The step's hosts are the ranks' only if srun started the ranks, and not another launcher's daemons.
  const bool by_srun = bare_value(environment, kSlurm.rank) == std::to_string(roster.rank) &&
                       bare_value(environment, kSlurm.ranks) == std::to_string(roster.ranks);
  constexpr const char* kNodes = "SLURM_STEP_NODELIST";
  if (!by_srun || !roster.leader.host.empty() || bare_value(environment, kNodes).empty()) return;
  roster.hosts = expand_hosts(bare_value(environment, kNodes), kNodes);
  roster.leader.host = roster.hosts[0];
  if (std::ssize(roster.hosts) != roster.ranks) roster.hosts.clear();
}

}  // namespace

std::string Roster::name_of(int other) const { return hosts.empty() ? formatted("rank {}", other) : hosts[other]; }

bool launched_for_mpi(const Environment& environment) {
  return !has_started(kTorchrun, environment) &&
         std::ranges::any_of(std::array{"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID"},
                             [&](const char* name) { return environment.contains(name); });
}

std::optional<Roster> find_roster(const RosterOptions& options, const Environment& environment) {
  Roster roster{options.rank.value_or(-1), options.ranks.value_or(0)};
  roster.leader.port = options.port.value_or(RosterOptions::kUsualPort);
  roster.wait = Seconds(options.wait_seconds);
  const auto* launcher =
      std::ranges::find_if(kLaunchers, [&](const Launcher& one) { return has_started(one, environment); });
  if (!options.hosts.empty() || !options.host_file.empty()) {
    roster.hosts = options.hosts.empty() ? read_host_file(options.host_file) : expand_hosts(options.hosts, "--hosts");
    roster.ranks = static_cast<int>(roster.hosts.size());
    roster.leader.host = roster.hosts[0];
    if (!options.rank) roster.rank = place_among(roster.hosts);
  } else if (launcher != kLaunchers.end()) {
    ask_launcher(*launcher, options, environment, roster);
  } else if (!options.any_given()) {
    return std::nullopt;
  }
  if (!options.rendezvous.empty()) roster.leader = Endpoint::parse(options.rendezvous, roster.leader.port);

  if (roster.rank < 0) throw BadInput("no launcher says which rank this is; give --rank, or --hosts");
  if (roster.ranks == 0) throw BadInput("no launcher says how many ranks there are; give --ranks");
  if (roster.leader.host.empty()) throw BadInput("no launcher says where rank 0 is; give its host to --rendezvous");
  if (roster.leader.port == 0) throw BadInput("the other ranks cannot find port 0; give --rendezvous another");
  if (std::cmp_greater(roster.ranks, kMostRanks))
    throw BadInput(formatted("{} ranks are too many; start one on each host", roster.ranks));
  if (roster.rank >= roster.ranks)
    throw BadInput(formatted("there is no rank {} among {}; ranks count from 0", roster.rank, roster.ranks));
  return roster;
}

}  // namespace braid::cli
