#include "cli/survey/command.h"

#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "cli/output.h"
#include "cli/say.h"
#include "cli/survey/course.h"
#include "cli/survey/leader.h"
#include "cli/survey/report.h"

namespace braid::cli {
namespace {

using namespace survey;

/// So that a slip in a file's name does not cost a whole survey.
void require_writable(const std::string& file) {
  if (file.empty()) return;
  namespace fs = std::filesystem;
  std::error_code absent;
  if (fs::is_directory(file, absent)) throw BadInput(formatted("{} is a folder; name a file", file));
  const bool special = fs::is_other(file, absent);
  if (access(special ? file.c_str() : fs::absolute(file).remove_filename().c_str(), W_OK) != 0)
    throw BadInput(formatted("cannot write {} on rank 0's host: {}; name another file", file, describe_errno(errno)));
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

void follow(const Team& team, Agent& agent) {
  team.send({0, greeting()});
  for (std::string orders; !(orders = team.receive()->bytes).empty();) team.send({0, agent.obey(orders)});
  team.finish();
}

}  // namespace

// A launcher may kill the job at the first rank that fails, so rank 0 says everything before it lets any go.
int run_survey(const SurveyOptions& options) {
  const Team team;
  Agent agent(options.verbose);
  if (team.place().rank != 0) {
    follow(team, agent);
    return kExitFine;
  }
  Survey result{options.plan};
  Leader leader(team, agent, result);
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
