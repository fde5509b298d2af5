// Starts a net plugin, and moves messages through each of its devices.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "cli/check/subject.h"
#include "cli/check/traffic.h"
#include "cli/doctor/checks.h"
#include "cli/driver/plugin_log.h"

namespace braid::cli::doctor {
namespace {

template <class Job>
Outcome drive(const Exam& exam, const Loaded& plugin, int device, Job job) {
  return exam.attempt([&] {
    ::unsetenv("BRAID_TRACE");  // Or it would make the job's folder, and join the job's timeline.
    set_up_plugin_log(plugin.file, Shown::nothing, exam.options.verbose);
    Subject subject(plugin.file, plugin.abi, device, nullptr);
    job(subject);
  });
}

}  // namespace

Started start(const Exam& exam, const Loaded& plugin) {
  struct Devices {
    int count;
    std::array<std::array<char, 256>, 128> names;
  };
  const Shared<Devices> devices;
  const Outcome outcome = drive(exam, plugin, 0, [&](Subject& subject) {
    const int count = subject.context().devices();
    require(count <= std::ssize(devices->names), "it counts {} devices", count);
    for (int device = 0; device < count; ++device) {
      auto& room = devices->names[device];
      if (const char* name = subject.context().properties(device).name)
        std::string_view(name).copy(room.data(), room.size() - 1);
    }
    devices->count = count;
  });
  Started started{plugin};
  if (outcome.status != Status::pass) started.failure = outcome.detail;
  for (int device = 0; started.failure.empty() && device < devices->count; ++device)
    started.devices.emplace_back(devices->names[device].data());
  return started;
}

void check_loopback(Exam& exam, std::optional<Started> net) {
  if (!exam.wants(Check::loopback)) return;
  // The node is worth checking even if the job would not find the plugin.
  if (!net) {
    const Loaded own = load(exam, Table::net, default_plugin());
    net = own.state == Loaded::State::usable ? start(exam, own) : Started{own, {}, own.problem};
  }
  if (!net->failure.empty())
    return exam.add({Check::loopback, exam.wants(Check::plugin) ? Verdict::unknown : Verdict::fault, "",
                     "no plugin starts: " + net->failure, "mend that, and run the doctor again"});

  // All at once, so that dead devices cost one timeout between them.
  const Script script = assorted();
  const std::vector<Outcome> outcomes = run_side_by_side(net->devices.size(), [&](size_t device) {
    return drive(exam, net->plugin, static_cast<int>(device),
                 [&](Subject& subject) { transfer(subject.connect_to_self(), script); });
  });
  for (size_t device = 0; device < outcomes.size(); ++device) {
    const std::string& name = net->devices[device];
    const std::string which = formatted("device {} of {}, {},", device, net->plugin.name, name);
    if (outcomes[device].status == Status::pass) {
      exam.ok(Check::loopback, name, formatted("{} sent itself {} messages intact", which, script.size()));
    } else {
      exam.add(
          {Check::loopback, Verdict::fault, name, formatted("{} failed: {}", which, outcomes[device].detail),
           formatted("mend what that names, or check its port and `dmesg`; to see more, run `braid check --plugin {} "
                     "--device {} --case order --verbose`",
                     net->plugin.file, device)});
    }
  }
}

}  // namespace braid::cli::doctor
