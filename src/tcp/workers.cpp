#include "tcp/workers.h"

#include <poll.h>

#include <ctime>

#include "base/thread.h"
#include "tcp/stream.h"

namespace braid::tcp {
namespace {

constexpr Duration kShortSpin = std::chrono::microseconds(5);
/// The upper limit of BRAID_WORKERS.
constexpr size_t kMostWorkers = 16;

/// The share of a core that the calling thread gets while it wants one.
class CoreShare {
 public:
  explicit CoreShare(Workers::CpuClock clock) : clock_(clock), used_(clock != nullptr ? clock() : Duration()) {}

  Duration awake(Time now) const { return now - began_ - slept_; }
  void add_sleep(Duration length) { slept_ += length; }
  double read(Time now) const { return seconds(clock_() - used_) / seconds(awake(now)); }

 private:
  Workers::CpuClock clock_;
  Duration used_;
  Time began_ = read_clock();
  Duration slept_{};
};

}  // namespace

Duration Workers::thread_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

Workers::Workers(size_t count, Duration spin, CpuClock clock) : spin_(spin), clock_(clock), headcount_(count) {
  for (size_t number = 0; number < count; ++number) {
    reactors_.emplace_back(Reactor::Driver::any);
    workers_.push_back({Descriptor(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd"))});
  }
  if (count > 0 && clock != nullptr) fair_share_.emplace(read_clock());
  try {
    for (size_t number = 0; number < count; ++number)
      workers_[number].thread = start_thread("braid-worker", [this, number] { run(number); });
  } catch (...) {
    stop();
    throw;
  }
}

Workers::~Workers() { stop(); }

void Workers::stop() {
  stopping_ = true;
  wake_all();
  for (Worker& worker : workers_)
    if (worker.thread.joinable()) worker.thread.join();
}

void Workers::share_cpus() {
  const std::unique_lock lock(sharing_, std::try_to_lock);
  if (!lock || !fair_share_) return;
  const auto cpus = fair_share_->update(had_traffic_.exchange(false), read_clock());
  if (cpus && headcount_.set_most(std::min(most_on(*cpus), size()))) wake_all();
}

void Workers::wake_all() {
  for (const Worker& worker : workers_) ::eventfd_write(worker.bell.get(), 1);
}

void Workers::wake_candidate() {
  if (const size_t number = active(); number < size()) ::eventfd_write(workers_[number].bell.get(), 1);
}

// Whoever has driven a reactor that is no longer its own may have left work there, unseen by an owner that sleeps.
void Workers::run(size_t number) noexcept {
  while (!stopping_) {
    if (const size_t now_active = active(); number < now_active) {
      work(number, now_active);
      wake_all();
    } else {
      rest(number, now_active);
    }
  }
}

void Workers::work(size_t number, size_t now_active) {
  CoreShare share(clock_);
  double last_share = 1;
  for (Time idle_since = read_clock(); active() == now_active && !stopping_;) {
    const Time now = read_clock();
    if (clock_ != nullptr && share.awake(now) >= Headcount::kWindow) {
      // One bad window may be only a thread that woke on the wrong core.
      const double got = share.read(now);
      if (headcount_.on_window(std::max(got, std::exchange(last_share, got)), now)) return;
      share = CoreShare(clock_);
    }
    // While the wire sets the pace, the sockets' buffers hide the time that it takes to wake.
    const bool drowsy =
        now - idle_since > (reactors_[number].waits_for_wire(now) ? std::min(spin_, kShortSpin) : spin_);
    bool worked = false;
    for (size_t own = number; own < size(); own += now_active) {
      if (drowsy) reactors_[own].ring_on_signal();
      worked |= reactors_[own].try_drive(Stream::kLongTurn);
    }
    if (drowsy && !worked) {
      const Time began = read_clock();
      sleep(number, now_active);
      share.add_sleep(read_clock() - began);
    }
    if (worked || drowsy)
      idle_since = read_clock();
    else
      sched_yield();  // When ranks share cores, a thread with work must not wait for one that only polls.
  }
}

// It takes no event, because the stream of one could be closed before the worker has the mutex again.
void Workers::sleep(size_t number, size_t now_active) {
  std::array<pollfd, kMostWorkers + 1> set{{{workers_[number].bell.get(), POLLIN}}};
  size_t count = 1;
  for (size_t own = number; own < size(); own += now_active) {
    // A signal has come since the worker asked for the doorbell. Its last look may have taken that event.
    if (!reactors_[own].rings_on_signal()) return;
    set[count++] = {reactors_[own].fd(), POLLIN};
  }
  ::poll(set.data(), count, -1);
  if (set[0].revents != 0) await_bell(number);
}

void Workers::await_bell(size_t number, std::optional<Duration> most) {
  pollfd bell{workers_[number].bell.get(), POLLIN};
  ::poll(&bell, 1, most ? static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(*most).count()) : -1);
  eventfd_t rings = 0;
  ::eventfd_read(bell.fd, &rings);
}

void Workers::rest(size_t number, size_t now_active) {
  if (number > now_active || number >= headcount_.most()) return await_bell(number);
  const auto unchanged = [&] { return active() == now_active && !stopping_; };
  // The ranks of a host must not all try at once, or each would find the cores taken by the others.
  const Duration pause = headcount_.pause();
  const Time due = read_clock() + pause + Duration(read_clock().time_since_epoch().count() * 7919ULL % pause.count());
  for (Time now = read_clock(); now < due && unchanged(); now = read_clock()) await_bell(number, due - now);
  for (wants_traffic_ = true; wants_traffic_ && unchanged();) await_bell(number);
  if (unchanged()) try_core();
}

// Cores are always free between collectives, so a trial counts only if chunks still move in its second half.
void Workers::try_core() {
  const auto poll_for_a_while = [] {
    for (const Time end = read_clock() + Headcount::kTrial; read_clock() < end;) sched_yield();
  };
  poll_for_a_while();
  const CoreShare share(clock_);
  wants_traffic_ = true;
  poll_for_a_while();
  const Time now = read_clock();
  if (wants_traffic_.exchange(false))
    headcount_.on_void_trial();
  else if (headcount_.on_trial(share.read(now), now))
    wake_all();
}

bool Workers::stand_in(bool polls) {
  if (active() > 0 || reactors_.empty()) return false;
  std::array<pollfd, kMostWorkers> set;
  size_t count = 0;
  for (const Reactor& reactor : reactors_) set[count++] = {reactor.has_sockets() ? reactor.fd() : -1, POLLIN};
  if (polls && std::ranges::any_of(reactors_, &Reactor::has_sockets)) ::poll(set.data(), count, 0);
  bool worked = false;
  for (size_t i = 0; i < count; ++i)
    if (set[i].revents != 0 || reactors_[i].has_work()) worked |= reactors_[i].try_drive(Stream::kLongTurn);
  if (worked && active() > 0) wake_all();
  return worked;
}

}  // namespace braid::tcp
