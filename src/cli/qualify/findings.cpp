#include "cli/qualify/findings.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/number.h"
#include "cli/qualify/step.h"
#include "cli/say.h"

namespace braid::cli::qualify {
namespace {

std::string text_at(const Json& json, const char* key) {
  return json.at(key).is_string() ? json[key].get<std::string>() : "";
}
double median_at(const Json& size, const char* metric) { return size.at(metric).at("median").get<double>(); }
std::string size_at(const Json& size) { return size_text(size.at("bytes").get<uint64_t>()); }

/// By over a tenth, and in every round. Less than that is often noise.
bool is_clearly_below(const Json& size, const Json& other, const char* metric) {
  constexpr double kShare = 0.9;
  return median_at(size, metric) < kShare * median_at(other, metric) &&
         size[metric].at("max") < other[metric].at("min");
}

class Judge {
 public:
  void judge_host(const Json& host) {
    host_ = text_at(host, "name");
    report_of("settings", host.at("info"));
    if (const Json* report = report_of("doctor", host.at("doctor"))) judge_doctor(*report);
    const Json& checks = host.at("checks");
    for (size_t device = 0; device < checks.size(); ++device) {
      const Json* report = report_of(device == 0 ? "conformance" : "gpu", checks[device]);
      if (report != nullptr && device == 0) judge_conformance(*report);
      if (report != nullptr) judge_gpu(*report, device);
    }
    host_.clear();
  }

  void compare_hosts(const Json& one, const Json& other) {
    if (one.at("name") == other.at("name"))
      add("untested", "hosts", "both ranks ran on one host, so no cable or switch has carried anything");
    for (const auto& [key, what] :
         {std::pair("backend", "back ends"), {"devices", "numbers of devices"}, {"protocols", "protocols"}}) {
      if (one.at(key) == other.at(key)) continue;
      add("fault", "hosts",
          formatted("they have different {}: {} and {}; compare `braid info` on the two", what, dump_line(one[key]),
                    dump_line(other[key])));
    }
  }

  void judge_benchmark(const Json& benchmark) {
    const Json& steps = benchmark.at("steps");
    const auto device = benchmark.at("device").get<int>();
    if (steps.at(0).at("report").is_null()) {
      const bool compared = benchmark.at("against").is_string();
      // A failure of bench begins with the file of the plugin whose turn it was.
      const auto names_braid = [](const Json& step) {
        return failure_of(step).find("-braid.so: ") != std::string::npos;
      };
      add(compared && std::ranges::none_of(steps, names_braid) ? "untested" : "fault", "speed",
          formatted("{} failed: {}; at the other end: {}",
                    compared ? "the comparison with " + text_at(benchmark, "against") : formatted("device {}", device),
                    failure_of(steps[0]), failure_of(steps.at(1))));
      return;
    }
    const Json& plugins = steps[0]["report"].at("plugins");
    const Json& own = plugins.back();
    const Json& largest = own.at("sizes").back();
    for (const Json& rail : own.at("bad_rails"))
      add("fault", "rails", text_at(rail, "message") + "; check both NICs and the network between them");
    if (own["bad_rails"].is_null()) add("untested", "rails", "braid's counters could not be read; unset BRAID_STATS");
    add("ok", "speed",
        formatted("device {}, {}, moved {:.3g} GB/s of {} memory in messages of {}, with no wrong byte", device,
                  text_at(own, "device"), median_at(largest, "gigabytes_per_second"),
                  own.at("memory") == "gpu" ? "GPU" : "host", size_at(largest)));
    if (plugins.size() > 1) compare_plugins(plugins[0], own);
  }

  /// Only devices that claim the same speed are held against each other, and one short run shows only a large gap.
  void compare_devices(const Json& benchmarks, const Json& info) {
    constexpr double kShare = 0.5;
    const auto claim = [&](size_t device) { return info.at("network").at("devices").at(device).at("megabits"); };
    std::map<size_t, double> rates;
    for (const Json& benchmark : benchmarks)
      if (const Json& result = benchmark.at("steps").at(0).at("report"); result.is_object() && info.is_object())
        rates[benchmark.at("device")] =
            median_at(result.at("plugins").back().at("sizes").back(), "gigabytes_per_second");
    for (const auto& one : rates) {
      const auto twin = std::ranges::find_if(rates, [&](const auto& other) {
        return one.second < kShare * other.second && claim(one.first) == claim(other.first);
      });
      if (twin != rates.end())
        add("fault", "rails",
            formatted(
                "device {} moved {:.3g} GB/s, and device {} of the same speed {:.3g}; check its NICs, cables and ports",
                one.first, one.second, twin->first, twin->second));
    }
  }

  void add(const char* status, const char* part, const std::string& detail) {
    findings.push_back({{"status", status}, {"part", part}, {"host", text_or_null(host_)}, {"detail", detail}});
  }

  Json findings = Json::array();

 private:
  const Json* report_of(const char* part, const Json& step) {
    if (step.at("report").is_object()) return &step["report"];
    add("fault", part, "it did not run: " + failure_of(step));
    return nullptr;
  }

  void judge_doctor(const Json& report) {
    size_t fine = 0;
    for (const Json& finding : report.at("findings")) {
      const std::string status = text_at(finding, "status");
      if (status == "ok") {
        ++fine;
        continue;
      }
      add(status == "unknown" ? "untested" : status.c_str(), "doctor",
          formatted("{}: {}; {}", text_at(finding, "check"), text_at(finding, "detail"), text_at(finding, "fix")));
    }
    if (report.at("faults") == 0) add("ok", "doctor", formatted("no fault in {}", counted(fine, "finding")));
  }

  static bool is_on_gpu(const Json& one) { return text_at(one, "name").starts_with("gpu_"); }

  void judge_conformance(const Json& report) {
    size_t passed = 0;
    std::set<std::string> failed;
    for (const Json& one : report.at("cases")) {
      if (is_on_gpu(one)) continue;
      passed += one.at("status") == "pass";
      if (one["status"] == "fail" && failed.insert(text_at(one, "name")).second)
        add("fault", "conformance",
            formatted("{} on ABI v{}: {}", text_at(one, "name"), one.at("abi").get<int>(), text_at(one, "detail")));
    }
    if (failed.empty())
      add(passed > 0 ? "ok" : "untested", "conformance", formatted("{} passed", counted(passed, "case")));
  }

  void judge_gpu(const Json& report, size_t device) {
    std::vector<std::string> passed;
    std::string why_skipped = "no case of it was chosen";
    bool failed = false;
    bool by_copies = false;
    for (const Json& one : report.at("cases")) {
      if (!is_on_gpu(one)) continue;
      const std::string detail = text_at(one, "detail");
      if (one.at("status") == "pass") passed.push_back(text_at(one, "name"));
      if (one["status"] == "skip") why_skipped = detail;
      if (one["status"] == "fail")
        add("fault", "gpu", formatted("device {}, {}: {}", device, text_at(one, "name"), detail));
      failed |= one["status"] == "fail";
      by_copies |= detail.find("seen by copies") != std::string::npos;
    }
    if (!passed.empty()) add("ok", "gpu", formatted("device {} passed {}", device, fmt::join(passed, ", ")));
    if (passed.empty() && !failed)
      add("untested", "gpu", formatted("device {} moved no GPU memory: {}", device, why_skipped));
    if (by_copies)
      add("untested", "gpu", formatted("no kernel watched device {}, so a late write could go unseen", device));
  }

  void compare_plugins(const Json& present, const Json& own) {
    std::vector<std::string> slower;
    for (size_t i = 0; i < own.at("sizes").size(); ++i) {
      const Json& ours = own["sizes"][i];
      const Json& theirs = present.at("sizes").at(i);
      if (is_clearly_below(ours, theirs, "messages_per_second") || is_clearly_below(theirs, ours, "latency_us"))
        slower.push_back(size_at(ours));
    }
    if (present.at("memory") != own.at("memory"))
      add("warning", "speed",
          formatted("only one of the two plugins reaches GPU memory; braid's was {} memory", text_at(own, "memory")));
    if (slower.empty())
      return add("ok", "speed", formatted("at no size is braid clearly slower than {}", text_at(present, "name")));
    add("warning", "speed",
        formatted("braid is over 10% slower than {}, in latency or rate, at {}", text_at(present, "name"),
                  fmt::join(slower, ", ")));
  }

  std::string host_;
};

std::string table_of(const Json& plugins) {
  const Json& own = plugins.back();
  const bool compared = plugins.size() > 1;
  std::string text =
      formatted("\nDevice 0{}\n{:>8}",
                compared ? formatted(", beside {} on {}. A ratio is braid's figure over that plugin's.",
                                     printable(text_at(plugins[0], "path")), printable(text_at(plugins[0], "device")))
                         : "",
                "size");
  for (const char* title : {"latency, us", "GB/s"})
    text += formatted("{:>14}{}", title, compared ? "   present   ratio" : "");
  for (size_t i = 0; i < own.at("sizes").size(); ++i) {
    text += formatted("\n{:>8}", size_at(own["sizes"][i]));
    for (const char* metric : {"latency_us", "gigabytes_per_second"}) {
      const double ours = median_at(own["sizes"][i], metric);
      const double theirs = median_at(plugins[0].at("sizes").at(i), metric);
      text += formatted("{:>14.4g}", ours);
      if (compared) text += formatted("{:>10.4g}{:>8}", theirs, theirs > 0 ? formatted("{:.2f}x", ours / theirs) : "-");
    }
  }
  return text + "\n";
}

size_t count_of(const Json& findings, const char* status) {
  return std::ranges::count_if(findings, [&](const Json& finding) { return finding.at("status") == status; });
}

}  // namespace

void judge(Json& report) {
  Judge judge;
  const Json& hosts = report.at("hosts");
  for (const Json& host : hosts) judge.judge_host(host);
  judge.compare_hosts(hosts.at(0), hosts.at(1));
  for (const Json& benchmark : report.at("benchmarks")) judge.judge_benchmark(benchmark);
  judge.compare_devices(report["benchmarks"], hosts[0].at("info").at("report"));
  if (const std::string why = text_at(report, "why_not_compared"); !why.empty())
    judge.add("untested", "speed", "braid was compared with no other plugin: " + why);
  report["faults"] = count_of(judge.findings, "fault");
  report["findings"] = std::move(judge.findings);
}

std::string summary_of(const Json& report) {
  const Json& hosts = report.at("hosts");
  const Json& findings = report.at("findings");
  std::string text = printable(formatted("braid {} between {} and {}", PACKAGE_VERSION, text_at(hosts[0], "name"),
                                         text_at(hosts[1], "name"))) +
                     "\n";
  for (const Json& finding : findings) {
    const std::string host = text_at(finding, "host");
    text +=
        printable(formatted("{:<9} {:<12} {}{}{}", finding["status"] == "fault" ? "FAULT" : text_at(finding, "status"),
                            text_at(finding, "part"), host, host.empty() ? "" : ": ", text_at(finding, "detail"))) +
        "\n";
  }
  for (const Json& benchmark : report.at("benchmarks"))
    if (const Json& result = benchmark["steps"][0]["report"]; benchmark["device"] == 0 && result.is_object())
      text += table_of(result["plugins"]);
  return text + formatted("\n{}, {}, {} untested\n", counted(count_of(findings, "fault"), "fault"),
                          counted(count_of(findings, "warning"), "warning"), count_of(findings, "untested"));
}

}  // namespace braid::cli::qualify
