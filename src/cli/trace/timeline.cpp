#include "cli/trace/timeline.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "cli/json_text.h"
#include "cli/who.h"

namespace braid::cli {
namespace {

using stats::TraceEvent;
using Kind = TraceEvent::Kind;

int64_t start_of(const TraceEvent& event) { return event.began_ns != 0 ? event.began_ns : event.at_ns; }

/// What all stations share.
struct Timeline {
  void add(const Json& event) { text += (text.back() == '[' ? "\n" : ",\n") + dump_line(event); }

  std::string text = R"({"traceEvents": [)";
  int64_t zero_ns = INT64_MAX;
  std::map<uint32_t, const stats::Origin*> origins;  ///< By alias.
  uint64_t slices = 0;
};

/// Turns one station's events into slices. They are asynchronous ones, which may overlap on a track.
class Slicer {
 public:
  Slicer(Timeline& timeline, const stats::TraceHeader& header, size_t process)
      : timeline_(timeline), header_(header), process_(process) {}

  void take(const TraceEvent& event) {
    last_ns_ = event.at_ns;
    const std::pair chunk{event.peer, event.tag};
    const std::tuple rail{event.peer, event.nic, event.remote_nic};
    switch (event.kind) {
      case Kind::send:
      case Kind::receive:
        return add_message(event);
      case Kind::chunk_posted:
        chunks_[chunk] = event;
        return;
      case Kind::chunk_delivered:
        // Its start may have been overwritten.
        if (const auto posted = chunks_.extract(chunk)) add_chunk(posted.mapped(), "delivered");
        return;
      case Kind::paths_closed:
        for (auto at = chunks_.lower_bound({event.peer, INT32_MIN});
             at != chunks_.end() && at->first.first == event.peer; at = chunks_.erase(at))
          add_chunk(at->second, "given up");
        return;
      case Kind::rail_down:
        outages_[rail] = event;
        return;
      case Kind::rail_back:
        if (const auto down = outages_.extract(rail)) add_outage(down.mapped(), "back");
        return;
      default:
        return;
    }
  }

  void finish() {
    for (const auto& [key, posted] : chunks_) add_chunk(posted, "still open");
    for (const auto& [key, down] : outages_) add_outage(down, "still down");
  }

 private:
  const stats::Origin* peer_of(const TraceEvent& event) const {
    const auto found = timeline_.origins.find(event.peer);
    return found != timeline_.origins.end() ? found->second : nullptr;
  }

  std::string peer_name(const TraceEvent& event) const {
    if (event.peer_rank != stats::kNoRank) return formatted("rank {}", event.peer_rank);
    const stats::Origin* peer = peer_of(event);
    return peer != nullptr ? name_of(peer->who) : formatted("peer {:08x}", event.peer);
  }

  std::string rail_name(const TraceEvent& event) const {
    const stats::Origin* peer = peer_of(event);
    return formatted("{} -> {} of {}", header_.origin.nics.at(event.nic).text(),
                     peer != nullptr ? peer->nics.at(event.remote_nic).text() : formatted("NIC {}", event.remote_nic),
                     peer_name(event));
  }

  void add_message(const TraceEvent& event) {
    Json details{{"bytes", event.bytes}, {"tag", event.tag}, {"connection", event.connection}};
    if (header_.origin.communicator != 0) details["communicator"] = formatted("{:#x}", header_.origin.communicator);
    add_slice("message", (event.kind == Kind::send ? "send to " : "receive from ") + peer_name(event), event,
              std::move(details));
  }

  void add_chunk(const TraceEvent& posted, const char* outcome) {
    add_slice("chunk", rail_name(posted), posted,
              {{"bytes", posted.bytes},
               {"chunk", posted.chunk},
               {"path", posted.path},
               {"connection", posted.connection},
               {"outcome", outcome}});
  }

  void add_outage(const TraceEvent& down, const char* outcome) {
    add_slice("failover", "down: " + rail_name(down), down,
              {{"noticed_after_ms", static_cast<double>(down.at_ns - start_of(down)) / 1e6}, {"outcome", outcome}});
  }

  /// From the start of `first` to the event in hand.
  void add_slice(const char* category, const std::string& name, const TraceEvent& first, Json details) {
    const auto microseconds = [&](int64_t ns) {
      return static_cast<double>(header_.epoch_ns + ns - timeline_.zero_ns) / 1e3;
    };
    Json event{{"ph", "b"},
               {"ts", microseconds(start_of(first))},
               {"pid", process_},
               {"tid", process_},
               {"cat", category},
               {"name", name},
               {"id2", {{"local", formatted("{:#x}", ++timeline_.slices)}}},
               {"args", std::move(details)}};
    timeline_.add(event);
    event["ph"] = "e";
    event["ts"] = microseconds(last_ns_);
    event.erase("args");
    timeline_.add(event);
  }

  Timeline& timeline_;
  const stats::TraceHeader& header_;
  size_t process_;
  int64_t last_ns_ = 0;
  std::map<std::pair<uint32_t, int32_t>, TraceEvent> chunks_;
  std::map<std::tuple<uint32_t, uint8_t, uint8_t>, TraceEvent> outages_;
};

}  // namespace

std::string timeline_of(const std::vector<StationTrace>& traces) {
  Timeline timeline;
  std::map<std::pair<int32_t, std::string>, std::vector<const StationTrace*>> processes;
  for (const StationTrace& trace : traces) {
    const stats::Origin& origin = trace.header.origin;
    timeline.origins[origin.alias] = &origin;
    processes[{origin.who.rank, name_of(origin.who)}].push_back(&trace);
    for (const TraceEvent& event : trace.events)
      timeline.zero_ns = std::min(timeline.zero_ns, trace.header.epoch_ns + start_of(event));
  }
  size_t process = 0;
  for (const auto& [key, stations] : processes) {
    timeline.add({{"ph", "M"}, {"pid", ++process}, {"name", "process_name"}, {"args", {{"name", key.second}}}});
    for (const StationTrace* trace : stations) {
      Slicer slicer(timeline, trace->header, process);
      for (const TraceEvent& event : trace->events) slicer.take(event);
      slicer.finish();
    }
  }
  timeline.text += "\n]}\n";
  return std::move(timeline.text);
}

}  // namespace braid::cli
