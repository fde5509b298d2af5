#include "cli/survey/command.h"

#include <memory>

#include "base/error.h"
#include "cli/output.h"
#include "cli/say.h"
#include "cli/survey/course.h"
#include "cli/survey/leader.h"
#include "cli/survey/mpi_team.h"
#include "cli/survey/report.h"
#include "cli/team/socket_team.h"

namespace braid::cli {
namespace {

using namespace survey;

/// Where a launcher has set MPI up, it has also found a network that works.
std::unique_ptr<Team> form_team(const RosterOptions& options) {
  const Environment environment = read_environment();
  const bool by_mpi = !options.any_given() && launched_for_mpi(environment) && MpiTeam::is_installed();
  const std::optional<Roster> roster = by_mpi ? std::nullopt : find_roster(options, environment);
  if (roster) return std::make_unique<SocketTeam>(*roster, "survey");
  return std::make_unique<MpiTeam>();
}

int lead(Leader& leader, Survey& result, const SurveyOptions& options) {
  leader.find_hosts();
  for (const std::string& file : {options.json_file, options.html_file}) require_writable(file);
  conduct(
      result, [&](const std::vector<Link>& links) { return leader.measure(links); },
      [](const std::string& line) { say(stderr, "{}", line); });
  const std::string json = options.json || !options.json_file.empty() ? to_json(result) : "";
  write_output("", options.json ? json : to_text(result));
  if (!options.json_file.empty()) write_output(options.json_file, json);
  if (!options.html_file.empty()) write_output(options.html_file, to_html(result));
  return result.findings.empty() ? kExitFine : kExitFault;
}

void follow(Team& team, Agent& agent) {
  team.send({0, greeting()});
  for (std::string orders; !(orders = team.receive(Time::max())->bytes).empty();) team.send({0, agent.obey(orders)});
  team.finish();
}

}  // namespace

// A launcher may kill the job at the first rank that fails, so rank 0 says everything before it lets any go.
int run_survey(const SurveyOptions& options) {
  const std::unique_ptr<Team> team = form_team(options.roster);
  Agent agent(options.verbose);
  if (team->place().rank != 0) {
    follow(*team, agent);
    return kExitFine;
  }
  Survey result{options.plan};
  Leader leader(*team, agent, result);
  int status = kExitBadInput;
  try {
    status = lead(leader, result, options);
  } catch (const BadInput& error) {
    say(stderr, "braid: {}", error.what());
  } catch (const Error& error) {
    say(stderr, "braid: {}", error.what());
    if (error.fault() != Fault::usage) status = kExitFault;
  }
  leader.dismiss(status);
  return status;
}

}  // namespace braid::cli
