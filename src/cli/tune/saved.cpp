// Reads what nccl-tests and rccl-tests save as JSON or CSV.
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/number.h"
#include "base/table_text.h"
#include "base/text.h"
#include "cli/tune/records.h"
#include "cli/tune/run.h"
#include "cli/tune/shape.h"
#include "tuner/columns.h"

namespace braid::cli {
namespace {

using nlohmann::json;

/// Gathers the records of rccl-tests, which has one for each size and placement.
class RcclRuns {
 public:
  void add(const Record& record) {
    const auto whole = [&](std::string_view column) { return parse_whole(cell_in(record, column)).value_or(0); };
    const std::string collective = collective_in(cell_in(record, record.contains("name") ? "name" : "collective"));
    const size_t nodes = record.contains("gpus") ? 1 : whole("nodes");
    // What it calls ranks are processes.
    const size_t ranks =
        record.contains("gpus") ? whole("gpus") : whole("ranks") * std::max<size_t>(whole("gpusperrank"), 1);
    if (runs.empty() || runs.back().collective != collective || runs.back().nodes != nodes ||
        runs.back().ranks != ranks)
      runs.push_back({.collective = collective, .nodes = nodes, .ranks = ranks, .finished = true});
    Run& run = runs.back();

    const auto number = [&](std::string_view column) {
      if (const auto value = parse_real(cell_in(record, column))) return *value;
      throw Error(Fault::usage, "a result has no number for {}; give the file as rccl-tests wrote it", column);
    };
    if (const std::string_view wrong = cell_in(record, "wrong"); wrong != "N/A") {
      run.checked = true;
      run.wrong = run.wrong || number("wrong") != 0;
    }
    const auto bytes = parse_whole(cell_in(record, "size"));
    if (!bytes) throw Error(Fault::usage, "a result's size is no whole number; give the file as rccl-tests wrote it");
    Row row{*bytes, std::string(cell_in(record, "type")), std::string(cell_in(record, "redop"))};
    const bool in_place = number("inplace") != 0;
    if (!in_place || run.rows.empty() || run.rows.back().in_place || run.rows.back().bytes != row.bytes)
      run.rows.push_back(std::move(row));
    (in_place ? run.rows.back().in_place : run.rows.back().out_of_place) =
        Timing{number("time"), number("algbw"), number("busbw")};
  }

  std::vector<Run> runs;
};

/// Some builds of rccl-tests write the nodes in each row, and forget them in the header.
void restore_nodes(Header& header, size_t cells) {
  if (cells == header.size() + 1 && header.size() > 2 && header[0] == "numcycle" && header[2] == "ranks")
    header.insert(header.begin() + 2, "nodes");
}

const json& member(const json& object, const char* key) {
  static const json nothing;
  return object.is_object() && object.contains(key) ? object.at(key) : nothing;
}

/// A number may be the string "nan".
double number_in(const json& value) { return value.is_number() ? value.get<double>() : 0; }
uint64_t whole_in(const json& value) { return value.is_number_unsigned() ? value.get<uint64_t>() : 0; }
std::string text_in(const json& value) { return value.is_string() ? value.get<std::string>() : ""; }

/// Only known names and a number leave the environment.
std::optional<tuner::Choice> forced_by(const json& environment) {
  if (!environment.is_array()) return {};
  const auto setting = [&](const std::string& prefix) {
    for (const json& entry : environment)
      if (const std::string text = text_in(entry); text.starts_with(prefix)) return text.substr(prefix.size());
    return std::string();
  };
  const std::string algorithm = setting("NCCL_ALGO=");
  const std::string protocol = setting("NCCL_PROTO=");
  const std::string channels = setting("NCCL_MAX_NCHANNELS=");
  if (algorithm.empty() && protocol.empty() && channels.empty()) return tuner::Choice();
  const auto algorithm_number = tuner::find_name(tuner::kAlgorithms, algorithm);
  const auto protocol_number = tuner::find_name(tuner::kProtocols, protocol);
  const auto limit = channels.empty() ? 0 : parse_whole(channels).value_or(UINT64_MAX);
  if (!algorithm_number || !protocol_number || limit > tuner::kMostChannels) return {};
  for (const char* least : kLeastChannels)
    if (limit != 0 && parse_whole(setting(formatted("{}=", least))) > limit) return {};
  return tuner::Choice{*algorithm_number, *protocol_number, static_cast<int>(limit)};
}

std::optional<Timing> read_half(const json& half, Run& run) {
  const json& wrong = member(half, "nwrong");
  run.checked = run.checked || !wrong.is_null();
  run.wrong = run.wrong || !(wrong.is_null() || wrong == 0);
  const bool cpu_time = !member(half, "cpu_time").is_null();
  run.cpu_time = run.cpu_time || cpu_time;
  const json& time = member(half, cpu_time ? "cpu_time" : "time");
  if (!time.is_number()) return {};
  return Timing{number_in(time), number_in(member(half, "alg_bw")), number_in(member(half, "bus_bw"))};
}

/// It lists each process once, with its first rank.
void read_shape(const json& config, Run& run) {
  const uint64_t ranks_each = whole_in(member(config, "nthreads")) * whole_in(member(config, "ngpus"));
  ShapeEvidence shape;
  uint64_t place = 0;
  for (const json& process : member(config, "devices")) {
    const json& rank = member(process, "rank");
    const std::string bus = text_in(member(process, "device_hex"));
    shape.add({.number = rank.is_null() || ranks_each == 0 ? place : whole_in(rank) / ranks_each,
               .group = std::to_string(whole_in(member(process, "group"))),
               .host = text_in(member(process, "hostname")),
               .gpu = bus.empty() ? "" : formatted("{} {}", whole_in(member(process, "device")), bus),
               .model = text_in(member(process, "device_info"))});
    ++place;
  }
  shape.conclude(run, ranks_each);
}

Run read_nccl_run(const json& report) {
  const json& config = member(report, "config");
  const json& arguments = member(report, "args");
  const json& verdict = member(report, "out_of_bounds");
  Run run{.collective = arguments.is_array() && !arguments.empty() ? collective_in(text_in(arguments[0])) : "",
          .aggregated = whole_in(member(config, "aggregated_iterations")) > 1,
          .finished = !verdict.is_null(),
          .wrong = number_in(member(verdict, "count")) != 0 || member(verdict, "okay") == "false",
          .forced = forced_by(member(report, "env"))};
  for (const json& result : member(report, "results")) {
    Row row{whole_in(member(result, "size")), text_in(member(result, "type")), text_in(member(result, "redop")),
            read_half(member(result, "out_of_place"), run), read_half(member(result, "in_place"), run)};
    if (row.out_of_place || row.in_place) run.rows.push_back(std::move(row));
  }
  read_shape(config, run);
  return run;
}

}  // namespace

std::vector<Run> read_json_runs(const std::string& file, std::string_view text) {
  // The parser's own errors quote the text.
  const json report = json::parse(text, nullptr, false);
  if (report.is_discarded())
    throw Error(Fault::usage,
                "{}: it is not whole JSON, as when a run is killed; run it again, or give its printed output", file);
  if (member(report, "results").is_array()) return {read_nccl_run(report)};
  if (!report.is_array()) return {};

  RcclRuns gathered;
  for (const json& entry : report) {
    Record record;
    for (const auto& [key, value] : entry.items())
      if (value.is_primitive()) record[squeezed(key)] = value.is_string() ? text_in(value) : value.dump();
    try {
      gathered.add(record);
    } catch (const Error& error) {
      throw Error(Fault::usage, "{}: {}", file, error.what());
    }
  }
  return std::move(gathered.runs);
}

std::vector<Run> read_csv_runs(const std::string& file, std::string_view text) {
  RcclRuns gathered;
  read_records(
      file, text, {"size", "inplace", "time", "busbw"}, [&](const Record& record) { gathered.add(record); },
      restore_nodes);
  return std::move(gathered.runs);
}

}  // namespace braid::cli
