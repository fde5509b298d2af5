#include "cli/tune/measurement.h"

#include "base/error.h"
#include "base/number.h"
#include "base/table_text.h"
#include "cli/say.h"
#include "cli/tune/records.h"
#include "tuner/columns.h"

namespace braid::cli {
namespace {

using namespace tuner;

void refuse_if_unfit(const Run& run, const LearnOptions& options) {
  const auto refuse_if = [&](bool unfit, const char* cause, Fault fault = Fault::usage) {
    if (unfit) throw Error(fault, "{} {}", run.name, cause);
  };
  refuse_if(run.wrong, "has wrong results, so no rules are made; find the cause, or leave that choice out",
            Fault::system);
  refuse_if(!run.finished || run.rows.empty(), run.why_unfinished(), Fault::system);
  refuse_if(run.aggregated, "grouped its calls, whose sizes the tuner sees added up; run it without -m");
  refuse_if(run.cpu_time, "measured the time to launch; run it without -C");
  refuse_if(run.collective.empty() && options.collective.empty(), "does not name its collective; give --collective");
}

Scope scope_of(const Run& run, int collective, const LearnOptions& options) {
  const auto count = [&](uint64_t given, uint64_t logged) { return given != 0 || run.split ? given : logged; };
  const uint64_t nodes = count(options.nodes, run.nodes);
  const uint64_t ranks = count(options.ranks, run.ranks);
  if (nodes == 0 || ranks == 0) {
    const std::string_view doubt = run.split ? "its ranks formed several" : run.doubt;
    const char* missing = ranks == 0 ? "--nodes and --ranks" : "--nodes";
    throw Error(Fault::usage, "{} does not prove the size of its communicator{}{}; give {}", run.name,
                doubt.empty() ? "" : ", as ", doubt, nodes == 0 ? missing : "--ranks");
  }
  if (nodes > ranks)
    throw Error(Fault::usage, "{} cannot have {} on {} nodes; give --nodes, and --ranks for all nodes together",
                run.name, counted(ranks, "rank"), nodes);
  return {.collective = collective, .nodes = Range::only(nodes), .ranks = Range::only(ranks)};
}

double read_positive(const Record& record, std::string_view column, const char* shown) {
  const std::string_view cell = cell_in(record, column);
  if (const auto number = parse_real(cell); number && *number >= 1e-12 && *number <= 1e15) return *number;
  throw Error(Fault::usage, "{} is {:?}; write a number above 0, with a point and no separator", shown,
              cell.substr(0, 40));
}

double read_time(const Record& record) {
  if (record.contains("latencyus")) return read_positive(record, "latencyus", "latency_us");
  if (record.contains("bandwidthgbps")) return 1 / read_positive(record, "bandwidthgbps", "bandwidth_gbps");
  if (record.contains("costmetric")) return read_positive(record, "costmetric", "cost_metric");
  throw Error(Fault::usage, "nothing was measured; add a column latency_us, bandwidth_gbps or cost_metric");
}

Measurement read_measurement(const Record& record) {
  for (const char* column : {"collective", "algorithm", "protocol", "nodes", "ranks"})
    if (!record.contains(column)) throw Error(Fault::usage, "the table has no column {}; add it", column);
  const auto cell = [&](std::string_view column) { return record.contains(column) ? cell_in(record, column) : "-1"; };
  Measurement one{
      .scope = {.collective = read_one_name("collective", kCollectives, cell("collective")),
                .nodes = read_count("nodes", cell("nodes")),
                .ranks = read_count("ranks", cell("ranks")),
                .pipe_ops = read_count("pipeOps", cell("pipeops")),
                .registered = read_count("regBuff", cell("regbuff"), 1)},
      .bytes = read_size("size_bytes", cell("sizebytes")),
      .time = read_time(record),
      .in_place = cell_in(record, "inplaceus").empty() ? 0 : read_positive(record, "inplaceus", "in_place_us"),
      .round = read_count("round", cell("round")).low};
  if (squeezed(cell("algorithm")) != "default")
    one.choice = {read_one_name("algorithm", kAlgorithms, cell("algorithm")),
                  read_one_name("protocol", kProtocols, cell("protocol")), read_channels(cell("channels"))};
  return one;
}

}  // namespace

std::string label_of(const Choice& choice) { return choice == kDefault ? "default" : text_of(choice); }

void add_measurements(const Run& run, const Choice& choice, const LearnOptions& options,
                      std::vector<Measurement>& all) {
  refuse_if_unfit(run, options);
  const auto collective = options.collective.empty() ? find_name(kCollectives, run.collective)
                                                     : read_one_name("--collective", kCollectives, options.collective);
  if (!run.collective.empty() && (!collective || run.collective != kCollectives.at(*collective)))
    throw Error(Fault::usage, "{} is of {}, {}; leave it out", run.name, run.collective,
                collective ? "not of the --collective given" : "for which the library never asks a tuner");
  const Scope scope = scope_of(run, *collective, options);
  for (const Row& row : run.rows)
    if (row.bytes > 0 && row.timing().time_us > 0)
      all.push_back({scope, row.bytes, choice, row.timing().time_us,
                     row.out_of_place && row.in_place ? std::max(row.in_place->time_us, 0.0) : 0});
}

bool read_measurements(const std::string& file, std::string_view text, std::vector<Measurement>& all) {
  return read_records(file, text, {"sizebytes"},
                      [&](const Record& record) { all.push_back(read_measurement(record)); });
}

std::string table_of(std::span<const Measurement> measurements) {
  std::string text =
      "collective,size_bytes,algorithm,protocol,channels,nodes,ranks,pipeOps,regBuff,latency_us,round,in_place_us\n";
  for (const auto& [scope, bytes, choice, time, in_place, round] : measurements) {
    const bool forced = choice != kDefault;
    text += formatted("{},{},{},{},{},{},{},{},{},{},{},{}\n", kCollectives.at(scope.collective), bytes,
                      forced ? kAlgorithms.at(choice.algorithm) : "default",
                      forced ? kProtocols.at(choice.protocol) : "default", choice.channels == 0 ? -1 : choice.channels,
                      text_of(scope.nodes), text_of(scope.ranks), text_of(scope.pipe_ops), text_of(scope.registered),
                      time, round, in_place > 0 ? formatted("{}", in_place) : "");
  }
  return text;
}

}  // namespace braid::cli
