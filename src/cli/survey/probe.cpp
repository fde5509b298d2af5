#include "cli/survey/probe.h"

#include <sys/socket.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>
#include <thread>

#include "cli/bench/ring.h"
#include "cli/driver/plugin.h"
#include "cli/driver/plugin_log.h"
#include "cli/target.h"

namespace braid::cli::survey {
namespace {

using namespace std::chrono_literals;

constexpr size_t kDepth = 8;
/// Untimed. It opens the paths, and every byte of it is compared.
constexpr Batch kWarmUp{.count = 2, .seed = 1, .thorough = true};
constexpr Batch kTimed{.count = Batch::kOpen, .seed = 3};

double gigabytes_per_second(uint64_t bytes, Duration time) { return static_cast<double>(bytes) / 1e9 / seconds(time); }

/// Calls `work`, which returns whether it got anywhere. On a slow or dead link it naps, and leaves the CPU to others.
template <class Done, class Work>
void drive(const char* step, Done done, Work work) {
  note_step(step);
  for (Time moved = read_clock(); !done();) {
    if (work()) {
      moved = read_clock();
    } else if (const Duration idle = read_clock() - moved; idle > 1ms) {
      std::this_thread::sleep_for(std::min<Duration>(idle / 8, 5ms));
    } else {
      sched_yield();
    }
  }
}

template <class Attempt>
std::unique_ptr<Comm> connected(Attempt attempt) {
  std::unique_ptr<Comm> comm;
  drive(
      "connecting", [&] { return comm != nullptr; }, [&] { return (comm = attempt()) != nullptr; });
  return comm;
}

void send_batch(SendRing& ring, const Batch& batch, Seconds length) {
  ring.begin(batch);
  const auto end = read_clock() + length;
  bool closed = false;
  const auto finished = [&] { return ring.finished(); };
  drive("sending", finished, [&] {
    const bool posts = batch.count != Batch::kOpen || read_clock() < end;
    if (!posts && !closed) closed = ring.close();
    const bool posted = posts && ring.post();
    return ring.reap() || posted;
  });
}

/// Returns how long it took. The clock starts before the first grant and stops after the last byte.
Duration receive_batch(ReceiveRing& ring, const Batch& batch, uint64_t size, Arrivals& arrived) {
  ring.begin(batch);
  const Time start = read_clock();
  const auto finished = [&] { return ring.finished(); };
  drive("receiving", finished, [&] {
    const bool posted = ring.post();
    const uint64_t before = ring.completed();
    const bool moved = ring.reap() || posted;
    if (ring.completed() == before) return moved;
    arrived.bytes += size;
    ++arrived.messages;
    arrived.last = read_clock();
    return true;
  });
  return read_clock() - start;
}

Reply readiness(const Placement& where, const Handle& handle = {}) {
  return {.handle = handle, .gpu = where.ordinal, .why_host = {where.why_host}};
}

Order trade(const Channel& parent, const Reply& reply) {
  parent.send(reply);
  return parent.receive<Order>();
}

/// Each half plays its part in one transfer, and returns the next order to prepare. It keeps its connection until
/// that comes, since only then has the other end finished too.
Order play_sender(Context& context, const Placement& where, const Channel& parent) {
  const auto order = trade(parent, readiness(where));
  if (order.step != Step::run) return order;
  Dialer dialer(context, 0, order.handle);
  const std::unique_ptr<Comm> comm = connected([&] { return dialer.try_connect(); });
  SendRing ring(*comm, order.plan.message_bytes, kDepth, order.on_gpu ? where : Placement());
  for (const Batch& batch : {kWarmUp, kTimed}) send_batch(ring, batch, Seconds(order.plan.seconds));
  return trade(parent, {});
}

Order play_receiver(Context& context, const Placement& where, const Channel& parent, Arrivals& arrived) {
  Listener listener(context, 0);
  const auto order = trade(parent, readiness(where, listener.handle));
  if (order.step != Step::run) return order;
  const uint64_t size = order.plan.message_bytes;
  const std::unique_ptr<Comm> comm = connected([&] { return listener.try_accept(); });
  ReceiveRing ring(*comm, size, kDepth, order.on_gpu ? where : Placement());
  receive_batch(ring, kWarmUp, size, arrived);
  const Duration time = receive_batch(ring, kTimed, size, arrived);
  ring.verify_last_lap();
  return trade(parent, {.rate = gigabytes_per_second(ring.completed() * size, time)});
}

[[noreturn]] void serve(const Channel& parent, bool verbose, Arrivals& arrived) {
  set_up_plugin_log(default_plugin(), Shown::nothing, verbose);
  const Plugin plugin(default_plugin());
  const std::unique_ptr<Net> net = plugin.net(plugin.versions().back());
  std::optional<Placement> where;
  for (auto order = parent.receive<Order>();;) {
    Context context(*net);
    if (!where) where = Placement::choose(context, 0, order.plan.memory, static_cast<int>(order.nic));
    order = order.sends ? play_sender(context, *where, parent) : play_receiver(context, *where, parent, arrived);
  }
}

}  // namespace

Probe::Probe(const std::string& backend, const std::string& nic, bool verbose)
    : child_([&](const Channel& parent) {
        setenv("BRAID_BACKEND", backend.c_str(), 1);
        setenv("BRAID_NICS", nic.c_str(), 1);
        // Or small messages would queue in the plugin, and outlast the time that a transfer has.
        setenv("BRAID_EAGER_SIZE", "0", 1);
        unsetenv("BRAID_TRACE");
        serve(parent, verbose, *arrived_);
      }) {}

// Not through the channel's own calls, which would end this process if the child had died.
void Probe::give(const Order& order) {
  arrived_->bytes = arrived_->messages = 0;
  given_ = read_clock();
  limit_ = order.limit();
  send(child_.channel().socket(), &order, sizeof order, MSG_NOSIGNAL);
}

Reply Probe::await() {
  Reply reply;
  const bool stirred = child_.stirs_by(given_ + limit_);
  if (stirred && recv(child_.channel().socket(), &reply, sizeof reply, MSG_WAITALL) == sizeof reply) return reply;
  spent_ = true;
  const std::string cause = child_.stop();
  // A link that delivers too little to finish is slow, and not dead, as long as it keeps delivering.
  if (!stirred && arrived_->keep_coming(given_, limit_)) return {.rate = gigabytes_per_second(arrived_->bytes, limit_)};
  return {.timed_out = !stirred, .error = {cause}};
}

}  // namespace braid::cli::survey
