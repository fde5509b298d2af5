#include "tcp/transport.h"

#include "tcp/chunk_streams.h"
#include "tcp/frame_stream.h"

namespace braid::tcp {
namespace {

/// A data call gives this many streams a turn.
constexpr int kTurnsInProgress = 8;
/// Polls between two visits of the control thread.
constexpr size_t kSteadyPolling = 32;
constexpr size_t kEagerPolls = 256;
constexpr size_t kLazyPollPeriod = 8;
constexpr Duration kLongestMaintenance = std::chrono::milliseconds(1);

struct TcpRegion final : Region {
  ~TcpRegion() override {
    if (regions != nullptr) regions->remove(keys[0]);
  }
  Regions* regions = nullptr;
};

}  // namespace

TcpTransport::TcpTransport(const TransportOptions& options, std::vector<Route> routes, Regions& regions,
                           std::shared_ptr<Workers> workers)
    : mover_(options.identity.mover),
      routes_(std::move(routes)),
      regions_(regions),
      workers_(std::move(workers)),
      shared_{options.lock, options.acceptor},
      frame_buffer_(std::make_unique_for_overwrite<std::byte[]>(FrameStream::kBufferBytes)) {}

// Each peer's first path starts at another worker, and its two directions start far apart.
Reactor& TcpTransport::reactor_for(Path::Role role, size_t index) {
  if (workers_->size() == 0) return reactor_;
  const bool receives = role == Path::Role::receiving;
  size_t& first = first_workers_[receives ? 1 : 0];
  if (index == 0) ++first;
  return workers_->reactor(first + index + (receives ? workers_->size() / 2 : 0));
}

std::unique_ptr<Path> TcpTransport::open_path(Path::Role role, size_t nic, size_t index, PathEvents& events) {
  shared_.lock.pause();
  const Route& route = routes_[nic];
  if (role == Path::Role::notes)
    return std::make_unique<FrameStream>(shared_, route, reactor_, events, frame_buffer_.get());
  Reactor& reactor = reactor_for(role, index);
  if (role == Path::Role::sending) return std::make_unique<SendingStream>(shared_, route, reactor, events);
  return std::make_unique<ReceivingStream>(shared_, route, reactor, events, regions_, mover_, nic);
}

std::unique_ptr<Region> TcpTransport::register_memory(const Memory& memory) {
  auto region = std::make_unique<TcpRegion>();
  region->memory = memory.bytes;
  if (!memory.written_by_peer || memory.bytes.empty()) return region;
  region->keys.fill(regions_.add(memory.bytes));
  region->regions = &regions_;
  return region;
}

void TcpTransport::poll(Arrivals& arrivals) {
  for (shared_.reporting.gather(); !shared_.reporting.empty(); shared_.lock.pause()) {
    Stream& stream = shared_.reporting.pop();
    if (stream.on_shared_reactor()) workers_->on_traffic();
    stream.report(arrivals);
  }
}

void TcpTransport::progress(Arrivals& arrivals) {
  ++polls_;
  // A result that is already there must not wait for a system call.
  shared_.reporting.gather();
  if (!shared_.reporting.empty()) poll(arrivals);
  const size_t turn = Stream::turn_under(shared_.lock);
  if (reactor_.gather()) {
    for (int left = kTurnsInProgress; left > 0 && reactor_.run_one(turn); --left) shared_.lock.pause();
    poll(arrivals);
  }
  // A second system call in every poll would slow small messages down, so it is rare until a chunk moves.
  ++quiet_polls_;
  if (!stand_in(quiet_polls_ < kEagerPolls || quiet_polls_ % kLazyPollPeriod == 0)) return;
  quiet_polls_ = 0;
  poll(arrivals);
}

// Streams on shared reactors need no lock of a transport's.
bool TcpTransport::stand_in(bool polls) {
  serial = workers_->active() == 0 && workers_->size() > 0;
  return serial && shared_.lock.unlocked([&] { return workers_->stand_in(polls); });
}

// This moves the bytes while NCCL calls nothing. While it polls, a second thread would only take a core from others.
bool TcpTransport::maintain() {
  if (workers_->size() > 0) shared_.lock.unlocked([&] { workers_->share_cpus(); });
  if (std::exchange(polls_, 0) >= kSteadyPolling) return false;
  const Time deadline = read_clock() + kLongestMaintenance;
  bool worked = false;
  while (reactor_.gather() && read_clock() < deadline) {
    worked = true;
    for (shared_.lock.pause(); reactor_.run_one(Stream::kShortTurn) && read_clock() < deadline;) shared_.lock.pause();
  }
  while (read_clock() < deadline && stand_in(true)) worked = true;
  return worked;
}

}  // namespace braid::tcp
