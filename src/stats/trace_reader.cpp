#include "stats/trace_reader.h"

#include <algorithm>

#include "base/error.h"
#include "stats/snapshot.h"

namespace braid::stats {
namespace {

/// Two times below this add up without overflow.
constexpr int64_t kLatest = INT64_MAX / 2;

template <class Record>
bool read(std::istream& file, Record& record) {
  return static_cast<bool>(file.read(reinterpret_cast<char*>(&record), sizeof record));
}

bool sound(const TraceEvent& event, const Origin& origin) {
  using Kind = TraceEvent::Kind;
  const auto last_state =
      event.kind == Kind::rail_state ? static_cast<uint8_t>(RailState::down) : static_cast<uint8_t>(Cause::closed);
  return event.kind >= Kind::send && event.kind <= Kind::request_abandoned && event.state <= last_state &&
         event.began_ns >= 0 && event.began_ns <= event.at_ns && event.at_ns < kLatest &&
         event.nic < origin.nic_count && event.remote_nic < kMostNics;
}

}  // namespace

TraceHeader read_trace_header(std::istream& file) {
  TraceHeader header{.magic = {}};
  const bool whole = read(file, header);
  if (header.magic != TraceHeader::kMagic)
    throw Error(Fault::usage, "it is not a trace of braid's; give the folder that BRAID_TRACE named");
  if (header.version < 1 || header.version > TraceHeader::kVersion)
    throw Error(Fault::usage, "it has format {}, and this release reads formats 1 to {}; use a later release",
                header.version, TraceHeader::kVersion);
  if (!whole || header.capacity == 0 || header.origin.nic_count > kMostNics || header.epoch_ns <= -kLatest ||
      header.epoch_ns >= kLatest)
    throw Error(Fault::usage, "its header is damaged; copy it again, or leave it out");
  return header;
}

TraceBody read_trace_body(std::istream& file, const TraceHeader& header) {
  TraceBody body;
  std::vector<TraceEvent>& events = body.events;
  for (TraceEvent event; events.size() < header.capacity && read(file, event);) events.push_back(event);
  const uint64_t expected = std::min(header.written, header.capacity);
  body.overwritten = header.written - expected;
  body.damaged = expected - std::min<uint64_t>(expected, events.size());
  if (const uint64_t oldest = header.written % header.capacity; body.overwritten > 0 && oldest < events.size())
    std::rotate(events.begin(), events.begin() + static_cast<ptrdiff_t>(oldest), events.end());
  body.damaged += std::erase_if(events, [&](const TraceEvent& event) { return !sound(event, header.origin); });
  std::ranges::stable_sort(events, {}, &TraceEvent::at_ns);
  return body;
}

}  // namespace braid::stats
