// The fabric as the core sees it: transports, paths and regions.
#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "standin/fabric/fabric.h"
#include "standin/fabric/violation.h"

namespace braid::sim {

class Fabric::SimPath final : public Path {
 public:
  SimPath(Fabric& fabric, End end)
      : fabric_(fabric), number_(fabric.ends_.size()), end_(fabric.ends_.emplace_back(std::move(end))) {
    // Posting must not allocate, or it would be counted against the core.
    if (end_.role == Role::receiving)
      end_.receives.reserve(fabric.hazards.depth);
    else
      end_.transfers.reserve(fabric.hazards.depth);
    end_.ready = fabric.hazards.become_ready == 0;
    fabric.live_.push_back(&end_);
    ++fabric.tally.paths;
  }
  ~SimPath() override {
    end_.fenced = true;
    end_.events = nullptr;
    std::erase_if(end_.site->events, [&](const Event& event) { return event.end == &end_; });
  }

  PathAddress address() const override {
    PathAddress address(sizeof number_);
    std::memcpy(address.data(), &number_, sizeof number_);
    return address;
  }

  void connect(const PathAddress& peer) override {
    size_t number = 0;
    require(end_.peer == nullptr && peer.size() == sizeof number, "a path was connected twice, or to no address");
    std::memcpy(&number, peer.data(), sizeof number);
    End& other = fabric_.ends_.at(number);
    require(end_.role == Role::notes ? other.role == Role::notes : other.role != Role::notes && other.role != end_.role,
            "paths whose roles do not match were connected");
    require(other.peer == nullptr || other.peer == &end_, "a path was connected to one that has another partner");
    const Nic& here = end_.site->nics[end_.nic].nic;
    const IpAddress& there = other.site->nics[other.nic].nic.ip;
    require(here.ip != there || end_.site == other.site, "an address that two hosts both have was used between them");
    end_.routed = other.routed = fabric_.cuts_.leads(here, there);
    end_.peer = &other;
    fabric_.meanwhile();
  }

  bool ready() const override { return end_.ready; }

  bool send_frame(Bytes frame, uint32_t cookie) override {
    require(frame.size() <= kMaxFrameBytes, "a frame is too long");
    if (!admits(Role::notes, end_.transfers.size())) return false;
    end_.transfers.push_back({.source = frame, .chunk = {.cookie = cookie}, .digest = digest_of(frame)});
    ++fabric_.tally.frames;
    return true;
  }

  bool send_chunk(const Chunk& chunk) override {
    require(fabric_.sources.covers(chunk.bytes), "a chunk was posted from a source that is not lent");
    if (!admits(Role::sending, end_.transfers.size())) return false;
    require(!end_.peer->empty, "a write was posted to a path that was marked empty");
    end_.transfers.push_back({.source = chunk.bytes, .chunk = chunk});
    ++fabric_.tally.chunks;
    ++end_.site->nics[end_.nic].chunks_sent;
    return true;
  }

  bool receive_chunk(const Chunk& chunk) override {
    require(fabric_.destinations.covers(chunk.bytes), "a receive was posted for a buffer that is not lent");
    require(std::ranges::find(end_.receives, chunk.immediate, &Chunk::immediate) == end_.receives.end(),
            "two receives on one path have the same immediate");
    if (!admits(Role::receiving, 0)) return false;
    end_.receives.push_back(chunk);
    return true;
  }

  bool doubtful() const override { return end_.doubtful; }
  uint64_t bytes_moved() override { return end_.moved; }

  void mark_empty() override {
    if (end_.site->mover != Mover::write) return;
    const auto unreported = [&](const Event& event) {
      return event.end == &end_ && event.kind == Event::Kind::written;
    };
    require(end_.role == Role::receiving && (end_.peer == nullptr || end_.peer->transfers.empty()) &&
                std::ranges::none_of(end_.site->events, unreported),
            "a path was marked empty with a write on its way");
    end_.empty = true;
  }

  void fence() override {
    require(!end_.site->polling, "a path was fenced from inside a poll");
    if (end_.fenced) return;
    fabric_.meanwhile();
    end_.fenced = true;
    fabric_.tally.fences += end_.role != Role::notes ? 1 : 0;
    std::erase_if(end_.site->events, [&](const Event& event) {
      if (event.end == &end_ && fabric_.held_back(event)) return true;
      if (event.end != &end_ || !fabric_.dice_.chance(fabric_.hazards.swallow)) return false;
      fabric_.tally.swallowed_arrivals += event.kind == Event::Kind::written || event.kind == Event::Kind::received;
      return true;
    });
  }

 private:
  bool admits(Role role, size_t held) {
    require(end_.role == role && end_.peer != nullptr && !end_.fenced,
            "a post was made on a path that has another role, is not connected, or is fenced");
    require(end_.peer->ready || role == Role::receiving, "a post was made before the other end was ready");
    return end_.ready && held < fabric_.hazards.depth && !fabric_.dice_.chance(fabric_.hazards.refuse_post);
  }

  Fabric& fabric_;
  size_t number_;
  End& end_;
};

class Fabric::SimRegion final : public Region {
 public:
  SimRegion(Fabric& fabric, Site& site, const Memory& wanted) : site_(site) {
    memory = wanted.bytes;
    const bool keyed = wanted.written_by_peer && site.mover == Mover::write;
    if (fabric.lends_regions) loans_ = wanted.written_by_peer ? &fabric.destinations : &fabric.sources;
    if (loans_ != nullptr) loans_->lend(memory);
    address = fabric.dice_.next() / 2;
    for (size_t nic = 0; keyed && nic < site.nics.size(); ++nic) {
      keys[nic] = ++fabric.last_key_;
      site.keys[keys[nic]] = {this, nic};
    }
  }
  ~SimRegion() override {
    for (const uint64_t key : keys)
      if (key != 0) site_.keys[key].region = nullptr;
    if (loans_ != nullptr) loans_->reclaim(memory);
  }

 private:
  Site& site_;
  Loans* loans_ = nullptr;
};

class Fabric::SimTransport final : public Transport {
 public:
  SimTransport(Fabric& fabric, Site& site) : fabric_(fabric), site_(site) {}

  std::unique_ptr<Path> open_path(Path::Role role, size_t nic, size_t /*index*/, PathEvents& events) override {
    require(nic < site_.nics.size(), "a path was opened on a NIC that the port lacks");
    fabric_.meanwhile();
    if (role != Path::Role::notes && fabric_.hazards.refuse_open > 0 &&
        fabric_.dice_.chance(fabric_.hazards.refuse_open))
      throw Error(Fault::system, "there is no room for a path");
    return std::make_unique<SimPath>(
        fabric_, End{&site_, nic, role, &events, fabric_.dice_.chance(fabric_.hazards.notice_closed)});
  }

  std::unique_ptr<Region> register_memory(const Memory& memory) override {
    return std::make_unique<SimRegion>(fabric_, site_, memory);
  }

  void poll(Arrivals& arrivals) override {
    require(!std::exchange(site_.polling, true), "a port was polled from inside a poll");
    frames_flow_ = completions_flow_ = std::nullopt;
    std::erase_if(site_.events, [&](const Event& event) {
      if (!event.end->fenced && (fabric_.held_back(event) || !is_due(event.kind))) return false;
      deliver(event, arrivals);
      return true;
    });
    site_.polling = false;
  }

 private:
  // Frames keep their order, so one that is held back holds back the rest. Once one has come the next is likely to, or
  // a queue of them could grow without end.
  bool flows(std::optional<bool>& flow, size_t chance) {
    flow = flow.value_or(true) && fabric_.dice_.chance(flow ? std::max<size_t>(chance, 90) : chance);
    return *flow;
  }

  bool is_due(Event::Kind kind) {
    Dice& dice = fabric_.dice_;
    const Hazards& odds = fabric_.hazards;
    if (kind == Event::Kind::frame) return flows(frames_flow_, odds.report_frame);
    if (kind == Event::Kind::frame_sent) return flows(completions_flow_, odds.report_sent);
    if (kind == Event::Kind::error) return dice.chance(odds.report_error);
    return dice.chance(kind == Event::Kind::chunk_sent ? odds.report_sent : odds.report_arrival);
  }

  static void deliver(const Event& event, Arrivals& arrivals) {
    switch (event.kind) {
      case Event::Kind::chunk_sent:
      case Event::Kind::frame_sent:
        return event.end->events->on_sent(event.value);
      case Event::Kind::written:
        return arrivals.on_written(event.value, event.end->nic, event.length);
      case Event::Kind::received:
        return arrivals.on_received(event.value, event.length);
      case Event::Kind::frame:
        return event.end->events->on_frame(event.frame);
      case Event::Kind::error:
        return event.end->events->on_error("a simulated fault");
    }
  }

  Fabric& fabric_;
  Site& site_;
  std::optional<bool> frames_flow_;
  std::optional<bool> completions_flow_;
};

std::unique_ptr<Transport> Fabric::open_transport(const std::vector<Nic>& nics, Mover mover) {
  Site& site = sites_.emplace_back(Site{mover});
  for (const Nic& nic : nics) site.nics.push_back({nic});
  return std::make_unique<SimTransport>(*this, site);
}

}  // namespace braid::sim
