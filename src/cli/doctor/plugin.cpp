// Which net plugin a job would get.
#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "cli/doctor/checks.h"
#include "cli/say.h"

namespace braid::cli::doctor {
namespace {

constexpr const char* kList = "NCCL_NET_PLUGIN";
constexpr const char* kName = "NCCL_NET";

/// As NCCL cuts the list: blanks stay, and empty pieces go. Unset, it is the default library alone.
std::vector<std::string> candidates(const std::string* list) {
  if (list == nullptr) return {""};
  std::vector<std::string> values;
  if (lower_case(*list) == "none") return values;
  for (size_t start = 0, end = 0; start < list->size(); start = end + 1) {
    end = std::min(list->find(',', start), list->size());
    if (end > start) values.push_back(list->substr(start, end - start));
  }
  return values;
}

class Search {
 public:
  explicit Search(Exam& exam)
      : exam_(exam),
        wanted_(exam.value_of(kName)),
        origin_(exam.value_of(kList) != nullptr ? exam.quote(kList) : formatted("{} is not set", kList)) {}

  std::optional<Started> run() {
    for (const std::string& value : candidates(exam_.value_of(kList))) {
      const Loaded plugin = load(exam_, Table::net, value);
      if (plugin.state == Loaded::State::in_program) {
        exam_.add({Check::plugin, Verdict::unknown, kList, origin_ + ": " + plugin.problem, plugin.fix});
        return {};
      }
      if (takes(plugin)) break;
    }
    const bool found = started_ && started_->failure.empty();
    const std::string name = wanted_ != nullptr ? lower_case(*wanted_) : "";
    if (!found && (name == "ib" || name == "socket")) {
      declined(kName, exam_.quote(kName));
    } else if (!found && misses_.empty() && wanted_ == nullptr) {
      declined(kList, origin_);
    } else {
      sum_up(found);
    }
    return started_;
  }

 private:
  bool takes(const Loaded& plugin) {
    if (plugin.state != Loaded::State::usable) return miss(kList, origin_ + ": " + plugin.problem, plugin.fix);
    if (wanted_ != nullptr && lower_case(*wanted_) != lower_case(plugin.name))
      return miss(kName, formatted("{} is not the name of {}", exam_.quote(kName), plugin.description()),
                  formatted("set {}={:?}, or name another plugin in {}", kName, plugin.name, kList));
    started_ = start(exam_, plugin);
    return started_->failure.empty() ||
           miss(plugin.name, formatted("{} does not start: {}", plugin.description(), started_->failure),
                "mend what it and the other findings name; --verbose shows all its lines");
  }

  bool miss(std::string subject, std::string text, std::string fix) {
    misses_.push_back({Check::plugin, Verdict::fault, std::move(subject), std::move(text), std::move(fix)});
    return false;
  }

  void declined(const char* variable, const std::string& cause) {
    exam_.add({Check::plugin, Verdict::warning, variable,
               formatted("{}, so {} would use its own transport and no plugin", cause, exam_.library()),
               formatted("for braid, set {}=braid {}=braid", kList, kName)});
  }

  void sum_up(bool found) {
    if (!found && misses_.empty())
      miss(kList, formatted("{} leaves no plugin for {}", origin_, exam_.quote(kName)),
           formatted("set {}=braid", kList));
    if (!found)
      misses_.back().text += wanted_ != nullptr
                                 ? formatted("; {} would fail", exam_.library())
                                 : formatted("; {} would silently use its own transport", exam_.library());
    for (Finding& finding : misses_) {
      if (found) finding.verdict = Verdict::warning;
      exam_.add(finding);
    }
    if (found) describe(*started_);
  }

  void describe(const Started& net) {
    const Loaded& plugin = net.plugin;
    exam_.ok(Check::plugin, plugin.name,
             formatted("{} would use {}, with {}", exam_.library(), plugin.description(),
                       counted(net.devices.size(), "device")));
    std::error_code ignored;
    if (!plugin.is_braid()) {
      exam_.add({Check::plugin, Verdict::warning, kList, "that is not braid, which the other checks are about",
                 formatted("for braid, set {}=braid {}=braid", kList, kName)});
    } else if (!std::filesystem::equivalent(plugin.home, default_plugin(), ignored)) {
      exam_.add({Check::plugin, Verdict::warning, kList,
                 formatted("that is another installation than this command's, in {}", own_libraries()),
                 "put this one first in LD_LIBRARY_PATH, or run the doctor of that one"});
    }
    if (wanted_ == nullptr)
      exam_.add({Check::plugin, Verdict::warning, kName,
                 formatted("{} is not set, so where the plugin fails {} silently uses its own transport", kName,
                           exam_.library()),
                 formatted("set {}={:?}", kName, plugin.name)});
  }

  Exam& exam_;
  const std::string* wanted_;
  std::string origin_;
  std::optional<Started> started_;
  std::vector<Finding> misses_;
};

}  // namespace

std::optional<Started> check_plugin(Exam& exam) { return Search(exam).run(); }

}  // namespace braid::cli::doctor
