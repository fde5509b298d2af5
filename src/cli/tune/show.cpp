// braid tune show.
#include "cli/tune/show.h"

#include <cmath>
#include <numeric>
#include <set>
#include <span>

#include "base/error.h"
#include "base/number.h"
#include "base/table_text.h"
#include "cli/driver/outcome.h"
#include "cli/output.h"
#include "cli/say.h"
#include "cli/tune/tune.h"

namespace braid::cli {
namespace {

constexpr size_t kRunsAcross = 4;

/// Runs of one kind do the same work, so their times can be compared. One that does not name its collective is taken
/// for the first named one whose table looks the same.
std::vector<std::string> kinds_of(const std::vector<Run>& runs) {
  const auto look_of = [](const Run& run) { return run.columns + (run.rows.empty() ? "" : run.rows[0].redop); };
  std::map<std::string, std::string> names;
  for (const Run& run : runs)
    if (!run.collective.empty()) names.emplace(look_of(run), run.collective);
  std::vector<std::string> kinds;
  for (const Run& run : runs) {
    const std::string& name =
        run.collective.empty() ? names.emplace(look_of(run), look_of(run)).first->second : run.collective;
    kinds.push_back(
        formatted("{} {} {} {} {} {}", name, run.nodes, run.ranks, run.split, run.aggregated, run.cpu_time));
  }
  return kinds;
}

double geometric_mean(std::span<const double> ratios) {
  const auto add_log = [](double sum, double ratio) { return sum + std::log(ratio); };
  return std::exp(std::accumulate(ratios.begin(), ratios.end(), 0.0, add_log) / static_cast<double>(ratios.size()));
}

std::string summary_of(const Run& run) {
  std::string text = run.collective.empty() ? "unnamed collective" : run.collective;
  if (run.ranks > 0) text += ", " + counted(run.ranks, "rank");
  if (run.nodes > 0) text += " on " + counted(run.nodes, "node");
  if (!run.doubt.empty())
    text += formatted(", {} unknown ({})", run.ranks > 0 ? "nodes" : "nodes and ranks", run.doubt);
  text += ", " + counted(run.rows.size(), "row");
  if (!run.rows.empty() && !run.rows[0].out_of_place) text += ", in place";
  if (run.cpu_time) text += ", CPU time";
  if (!run.checked) text += ", results not checked";
  return text;
}

void print_table(std::span<const ComparedRun> runs, size_t first_number) {
  std::set<uint64_t> sizes;
  std::string heading = formatted("{:>12}", "size");
  for (const ComparedRun& shown : runs) {
    for (const auto& point : shown.curve) sizes.insert(point.first);
    const std::string number = formatted("[{}]", first_number++);
    heading += formatted("{:>15}{:>12}", number + " time us", "busbw GB/s");
  }
  std::putchar('\n');
  say(stdout, "{}", heading);
  for (const uint64_t bytes : sizes) {
    std::string line = formatted("{:>12}", size_text(bytes));
    for (const ComparedRun& shown : runs) {
      const auto point = shown.curve.find(bytes);
      line += point == shown.curve.end() ? formatted("{:>15}{:>12}", "-", "-")
                                         : formatted("{:>15.2f}{:>12.2f}", point->second.time_us, point->second.busbw);
    }
    say(stdout, "{}", line);
  }
}

void print(std::span<const ComparedRun> runs) {
  for (size_t i = 0; i < runs.size(); ++i)
    say(stdout, "[{}] {}: {}{}", i + 1, runs[i].run.name, summary_of(runs[i].run),
        runs.size() > 1 && !runs[i].slowdown ? "; not compared, as no other run is like it" : "");
  for (size_t i = 0; i < runs.size(); i += kRunsAcross)
    print_table(runs.subspan(i, std::min(kRunsAcross, runs.size() - i)), i + 1);
}

/// Returns whether there was any.
bool print_faults(std::FILE* stream, std::span<const ComparedRun> runs) {
  bool any = false;
  for (const ComparedRun& shown : runs) {
    const auto flag = [&](const std::string& fault) {
      if (!std::exchange(any, true) && stream == stdout) std::putchar('\n');
      say(stream, "{} {}", shown.run.name, fault);
    };
    if (shown.run.wrong) flag("has wrong results");
    if (!shown.run.finished) flag(shown.run.why_unfinished());
    if (shown.much_slower())
      flag(
          formatted("is much slower: it takes {:.1f} times as long as the best of its kind; see which network NCCL "
                    "used, with NCCL_DEBUG=INFO",
                    *shown.slowdown));
  }
  return any;
}

}  // namespace

std::vector<ComparedRun> compare(std::vector<Run> runs) {
  struct Best {
    double time_us = HUGE_VAL;
    size_t runs = 0;
  };
  const std::vector<std::string> kinds = kinds_of(runs);
  std::map<std::string, std::map<uint64_t, Best>> bests;
  std::vector<ComparedRun> all;
  for (size_t i = 0; i < runs.size(); ++i) {
    ComparedRun& shown = all.emplace_back(ComparedRun{.curve = runs[i].curve()});
    shown.run = std::move(runs[i]);
    if (shown.run.wrong) continue;
    auto& of_kind = bests[kinds[i]];
    for (const auto& [bytes, timing] : shown.curve)
      of_kind[bytes] = {std::min(of_kind[bytes].time_us, timing.time_us), of_kind[bytes].runs + 1};
  }
  for (size_t i = 0; i < all.size(); ++i) {
    ComparedRun& shown = all[i];
    auto& of_kind = bests[kinds[i]];
    std::vector<double> ratios;
    for (const auto& [bytes, timing] : shown.curve)
      if (!shown.run.wrong && of_kind[bytes].runs > 1) ratios.push_back(timing.time_us / of_kind[bytes].time_us);
    if (ratios.empty()) continue;
    shown.slowdown =
        std::max(geometric_mean(ratios), geometric_mean(std::span(ratios).last(std::min<size_t>(3, ratios.size()))));
  }
  return all;
}

int run_show(const ShowOptions& options) {
  std::vector<Run> runs;
  std::string picture;
  for (const std::string& file : options.files) {
    if (options.svg && picture.empty() && file.ends_with(".svg"))
      picture = file;
    else
      for (Run& run : read_runs(file, read_text(file, kMaxLogBytes, Pipes::allowed))) runs.push_back(std::move(run));
  }
  if (runs.empty()) throw Error(Fault::usage, "no log was given; see `braid tune show --help`");
  const bool plots_to_stdout = options.svg && picture.empty();
  if (plots_to_stdout && options.json)
    throw Error(Fault::usage, "--json and --svg would both go to stdout; name a file that ends in .svg");

  const std::vector<ComparedRun> shown = compare(std::move(runs));
  if (options.svg) write_output(picture, plot(shown));
  if (options.json) std::fputs(to_json(shown).c_str(), stdout);
  const bool as_text = !options.json && !plots_to_stdout;
  if (as_text) print(shown);
  return print_faults(as_text ? stdout : stderr, shown) ? kExitFault : kExitFine;
}

}  // namespace braid::cli
