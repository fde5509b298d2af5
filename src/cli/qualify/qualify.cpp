#include "cli/qualify/qualify.h"

#include <sys/utsname.h>

#include <algorithm>
#include <optional>

#include "base/number.h"
#include "cli/check/check.h"
#include "cli/doctor/loader.h"
#include "cli/output.h"
#include "cli/qualify/findings.h"
#include "cli/qualify/redactor.h"
#include "cli/qualify/step.h"
#include "cli/say.h"
#include "cli/team/socket_team.h"
#include "host/machine.h"

namespace braid::cli {
namespace {

using namespace qualify;
using Words = std::vector<std::string>;

constexpr int kFormat = 1;
constexpr double kUsualTimeoutSeconds = 20;
/// For this host's end of a benchmark to say why it failed, once the other end has.
constexpr std::chrono::seconds kTimeToFail{3};

void add_flag(Words& words, const char* flag, const std::string& value) {
  if (!value.empty()) words.insert(words.end(), {flag, value});
}

Words names_in(const std::string& list) { return list.empty() ? Words() : split(list, ','); }

/// The first that NCCL would find and that is not braid. aws-ofi-nccl counts under its own name too.
std::string find_present_plugin(const host::NcclConf& conf, const QualifyOptions& options, bool rccl) {
  if (lower_case(options.against) == "none") return "";
  if (!options.against.empty()) return options.against;
  const DoctorOptions usual;
  const doctor::Exam exam(usual, rccl, conf);
  Words values = names_in(std::string(bare_value(conf.environment, "NCCL_NET_PLUGIN")));
  values.insert(values.end(), {"", "ofi"});
  for (const std::string& value : values) {
    const doctor::Loaded plugin = doctor::load(exam, doctor::Table::net, value);
    if (plugin.state == doctor::Loaded::State::usable && !plugin.is_braid()) return plugin.file;
  }
  return "";
}

class Qualification {
 public:
  Qualification(const host::NcclConf& conf, const QualifyOptions& options, const Roster& roster)
      : conf_(conf), options_(options), roster_(roster), team_(roster, "qualify"), other_(1 - roster.rank) {
    if (const auto absent = team_.absentees(); !absent.empty())
      throw Error(Fault::remote, "{}: {}; run the same command there", absent.at(1).name, absent.at(1).cause);
    meeting_point_ = team_.meeting_point(other_).text();
  }

  /// Both hosts take the same steps, and learn of each other's.
  Json run() {
    const Json hosts = trade(examine_host());
    Json benchmarks = Json::array();
    const std::string why_not = why_not_compared(hosts);
    if (why_not.empty()) benchmarks.push_back(benchmark(0, hosts[0]["present_plugin"]));
    if (benchmarks.empty() || benchmarks[0]["steps"][0]["report"].is_null()) benchmarks.push_back(benchmark(0, {}));
    for (int device = 1; device < std::min(hosts[0].value("devices", 0), hosts[1].value("devices", 0)); ++device)
      benchmarks.push_back(benchmark(device, {}));
    return {{"format", kFormat},
            {"version", PACKAGE_VERSION},
            {"faults", 0},
            {"findings", Json::array()},
            {"why_not_compared", text_or_null(why_not)},
            {"hosts", hosts},
            {"benchmarks", benchmarks}};
  }

 private:
  Json step(const std::string& title, Words words, const Environment& settings = {},
            const std::function<bool()>& is_in_vain = {}) const {
    if (roster_.rank == 0) say(stderr, "{}", title);
    if (words[0] != "info") add_flag(words, "--timeout", options_.timeout);
    if (words[0] == "check" || words[0] == "bench") add_flag(words, "--memory", options_.memory);
    return run_step(std::move(words), settings, is_in_vain);
  }

  /// Only the cases on GPU memory depend on which device it is.
  Json check_devices(size_t devices) const {
    Words words{"check"};
    add_flag(words, "--abi", options_.abi);
    Words first = words;
    add_flag(first, "--case", options_.cases);
    add_flag(first, "--exclude", options_.excluded);
    Json checks = Json::array({step("checking NCCL's contract and GPU memory on device 0", first)});
    std::vector<Case> cases =
        chosen_cases({.cases = names_in(options_.cases), .excluded = names_in(options_.excluded)});
    std::erase_if(cases, [](const Case& one) { return !std::string_view(one.name).starts_with("gpu_"); });
    add_flag(words, "--case", joined(cases, ",", &Case::name));
    for (size_t device = 1; device < devices && !cases.empty(); ++device) {
      Words further = words;
      add_flag(further, "--device", std::to_string(device));
      checks.push_back(step(formatted("checking GPU memory on device {}", device), further));
    }
    return checks;
  }

  Json examine_host() {
    // The other steps have deadlines of their own.
    const Time end =
        read_clock() + std::chrono::duration_cast<Duration>(
                           3 * Seconds(parse_all<double>(options_.timeout).value_or(kUsualTimeoutSeconds)));
    Json info = step("reading the settings", {"info"}, {}, [end] { return read_clock() > end; });
    Json& shown = info["report"];
    if (shown.is_object())
      for (Json& setting : shown["settings"]) setting.erase("meaning");
    const Json network = shown.is_object() ? shown["network"] : Json();
    const size_t devices = network.is_object() ? network.at("devices").size() : 0;
    // The job's own variables may still select the present plugin.
    const Json doctor =
        step("running the doctor", {"doctor"}, {{"NCCL_NET_PLUGIN", default_plugin()}, {"NCCL_NET", "braid"}});
    const bool rccl = doctor["report"].is_object() && doctor["report"].at("library") == "rccl";
    present_plugin_ = find_present_plugin(conf_, options_, rccl);
    utsname system{};
    uname(&system);
    return {{"name", host::host_name()},
            {"system", formatted("{} {} {}", system.sysname, system.release, system.machine)},
            {"backend", network.is_object() ? network.at("backend") : Json()},
            {"devices", devices},
            {"protocols", shown.is_object() ? shown["protocols"] : Json()},
            {"present_plugin", text_or_null(present_plugin_)},
            {"info", info},
            {"doctor", doctor},
            {"checks", check_devices(devices)}};
  }

  std::string why_not_compared(const Json& hosts) const {
    if (lower_case(options_.against) == "none") return "--against is none";
    for (const Json& host : hosts) {
      if (host.at("present_plugin").is_string()) continue;
      return formatted("none was found on {}; give --against its file, or compare NCCL's own transport with nccl-tests",
                       host.at("name").get<std::string>());
    }
    return "";
  }

  /// Further devices get one short run, which shows a dead rail or a slow one.
  Json benchmark(int device, const Json& against) {
    Words words{"bench", roster_.rank == 0 ? "--listen" : "--connect", meeting_point_, "--device",
                std::to_string(device)};
    if (against.is_string()) words.insert(words.end(), {"--plugin", present_plugin_, "--plugin", default_plugin()});
    if (roster_.rank != 0) {
      add_flag(words, "--sizes", device == 0 ? options_.sizes : split(options_.sizes, ',').back());
      add_flag(words, "--rounds", device == 0 ? options_.rounds : "1");
      add_flag(words, "--time", options_.seconds);
    }
    std::optional<Time> other_failed;
    const Json own =
        step(formatted("measuring device {}{}", device, against.is_string() ? ", beside " + present_plugin_ : ""),
             words, {}, [&] {
               if (!early_) early_ = team_.receive(read_clock());
               if (early_ && !other_failed && (early_->lost || Json::parse(early_->bytes).at("status") != kExitFine))
                 other_failed = read_clock();
               return other_failed && read_clock() > *other_failed + kTimeToFail;
             });
    return {{"device", device}, {"against", against}, {"steps", trade(own)}};
  }

  /// Returns rank 0's and rank 1's. A host's secrets never leave it.
  Json trade(Json own) {
    Redactor::of_secrets(conf_.environment).apply(own);
    team_.send({other_, dump_line(own)});
    const Envelope letter = early_ ? *std::exchange(early_, {}) : *team_.receive(Time::max());
    if (letter.lost) throw Error(Fault::remote, "{} has gone; see its output", roster_.name_of(other_));
    const Json theirs = Json::parse(letter.bytes);
    return roster_.rank == 0 ? Json::array({own, theirs}) : Json::array({theirs, own});
  }

  const host::NcclConf& conf_;
  const QualifyOptions& options_;
  const Roster& roster_;
  SocketTeam team_;
  int other_;
  std::string meeting_point_;  ///< The benchmarks meet on the same port, so a firewall needs only one.
  std::string present_plugin_;
  std::optional<Envelope> early_;  ///< The other host's result of a step that still runs here.
};

void hide_names(Json& report, const Roster& roster) {
  std::vector<Words> names{{roster.leader.host}, {}};
  for (size_t rank = 0; rank < names.size(); ++rank) {
    names[rank].push_back(report["hosts"][rank].at("name"));
    if (!roster.hosts.empty()) names[rank].push_back(roster.hosts[rank]);
  }
  Redactor::of_names(names).apply(report);
}

}  // namespace

int run_qualify(const host::NcclConf& applied, const QualifyOptions& options) {
  const std::optional<Roster> roster = find_roster(options.roster, applied.environment);
  if (!roster)
    throw BadInput(
        "no launcher has started this; use `srun --nodes 2`, or run it on two hosts with `--hosts FIRST,SECOND`");
  if (roster->ranks != 2)
    throw BadInput(formatted("it takes one rank on each of two hosts, and has {}; `braid survey` takes more",
                             counted(roster->ranks, "rank")));
  chosen_cases({.cases = names_in(options.cases), .excluded = names_in(options.excluded)});
  for (const std::string& size : split(options.sizes, ','))
    if (parse_size(size).value_or(UINT64_MAX) > kLargestMessage)
      throw BadInput(formatted("--sizes: \"{}\" is not a size up to 1G", printable(size)));
  if (!options.against.empty() && lower_case(options.against) != "none") find_target(options.against, {});
  if (roster->rank == 0) require_writable(options.output);
  applied.withdraw();  // Each step reads the files itself, and so can say where a value came from.

  Json report = Qualification(applied, options, *roster).run();
  if (roster->rank != 0) return kExitFine;
  judge(report);
  const std::string summary = summary_of(report);
  hide_names(report, *roster);
  write_output("", options.json ? dump(report) : summary);
  if (!options.output.empty()) {
    write_output(options.output, dump(report));
    say(stderr, "the report is in {}, without host names, addresses or secrets", options.output);
  }
  return report["faults"] == 0 ? kExitFine : kExitFault;
}

}  // namespace braid::cli
