#include "scale/job.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdarg>
#include <deque>
#include <thread>

#include "cli/driver/children.h"
#include "cli/driver/plugin.h"
#include "cli/driver/plugin_log.h"
#include "scale/link.h"

namespace braid::scale {
namespace {

using namespace std::chrono_literals;

/// The hub has this many links connecting at once, as NCCL connects its peers in batches.
constexpr size_t kWindow = 64;
/// A process that waits leaves the cores to the others, and its CPU time then shows the plugin's work.
constexpr Duration kNap = 500us;
constexpr size_t kMostShown = 4;

enum Phase { listening, exchanged, rested, streamed, phases };

struct Board {
  std::array<std::atomic<size_t>, phases> arrivals;
  /// How many links the hub has begun to connect, and how many rounds of links it has begun since. Thousands of peers
  /// that waited all the time would need more cores than one machine has.
  std::atomic<size_t> started_links;
  std::atomic<size_t> started_rounds;
  std::atomic<bool> streaming;
  std::atomic<bool> failed;
  std::atomic<size_t> failovers;
  std::atomic<size_t> warnings;
  Figures figures;
};

Board* board = nullptr;

void count_failovers(int level, unsigned long flags, const char* file, int line, const char* format, ...) {
  if (level != BRAID_NCCL_LOG_WARN) return;
  std::array<char, 1024> text;
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text.data(), text.size(), format, arguments);
  va_end(arguments);
  if (std::strstr(text.data(), " is down (") != nullptr) ++board->failovers;
  if (board->warnings++ < kMostShown) cli::plugin_log(level, flags, file, line, "%s", text.data());
}

/// What the hub and the peers' processes have in common.
class Player {
 public:
  /// `process` is 0 for the hub.
  Player(const Job& job, size_t process, std::span<cli::Handle> handles)
      : job_(job), hub_(process == 0), handles_(handles), plugin_(job.plugin) {
    for (size_t id = 0; id < job.peers * job.communicators; ++id)
      if (hub_ || id % job.peers % job.processes == process - 1) links_.emplace_back(id, job.bytes);
  }

  void lead();
  void follow();

 private:
  void open_contexts();
  void listen();
  void meet(Phase phase);
  void nap();
  void connect_in_turn();
  /// Returns how long it took.
  Duration lead_round(bool last);
  void follow_rounds();
  void stream();
  void close();
  cli::Handle& handle(const Link& link, bool of_hub) { return handles_[2 * link.id + (of_hub ? 1 : 0)]; }

  const Job& job_;
  bool hub_;
  std::span<cli::Handle> handles_;
  Time deadline_ = read_clock() + std::chrono::duration_cast<Duration>(1s * job_.deadline_seconds);
  cli::Plugin plugin_;
  std::unique_ptr<cli::Net> net_ = plugin_.net(cli::kNewestAbi);
  std::deque<cli::Context> contexts_;
  std::deque<Link> links_;
  std::optional<LockProbe> probe_;
  size_t rounds_ = 0;
  bool probes_in_rounds_ = false;
};

void Player::open_contexts() {
  while (contexts_.size() < (hub_ ? job_.communicators : links_.size())) contexts_.emplace_back(*net_);
  // The plugin logs to whichever logger it was given last.
  void* context = nullptr;
  cli::require_success(net_->init(&context, 0, &contexts_.front().config, count_failovers), "init");
  cli::require_success(net_->finalize(context), "finalize");
}

void Player::listen() {
  for (size_t i = 0; i < links_.size(); ++i)
    handle(links_[i], hub_) = links_[i].listen(contexts_[hub_ ? i / job_.peers : i]);
}

void Player::nap() {
  cli::require(!board->failed, "another process has failed");
  cli::require(read_clock() < deadline_, "the job did not end within {} s", job_.deadline_seconds);
  if (probes_in_rounds_)
    for (const Time end = read_clock() + kNap; read_clock() < end;) probe_->step();
  else
    std::this_thread::sleep_for(kNap);
}

void Player::meet(Phase phase) {
  for (++board->arrivals[phase]; board->arrivals[phase] <= job_.processes; nap()) std::this_thread::sleep_for(10ms);
}

void Player::connect_in_turn() {
  std::vector<Link*> open;
  for (size_t next = 0; next < links_.size() || !open.empty(); nap()) {
    while (next < links_.size() && (hub_ ? open.size() < kWindow : links_[next].id < board->started_links))
      open.push_back(&links_[next++]);
    if (hub_) board->started_links = next;
    std::erase_if(open, [&](Link* link) { return link->connect(handle(*link, !hub_)); });
  }
}

Duration Player::lead_round(bool last) {
  const Time began = read_clock();
  std::vector<Link*> open;
  for (auto next = links_.begin(); next != links_.end() || !open.empty();) {
    // The first round also makes the paths, which is part of set-up.
    for (; next != links_.end() && (board->streaming || open.size() < kWindow); ++next) {
      next->begin_round(last);
      open.push_back(&*next);
      ++board->started_rounds;
    }
    if (std::erase_if(open, [](Link* link) { return link->step(); }) == 0) nap();
  }
  return read_clock() - began;
}

void Player::follow_rounds() {
  std::vector<Link*> open;
  for (bool last = false; !last; ++rounds_) {
    const size_t earlier = rounds_ * job_.peers * job_.communicators;
    for (auto next = links_.begin(); next != links_.end() || !open.empty();) {
      for (; next != links_.end() && earlier + next->id < board->started_rounds; ++next) {
        next->begin_round(false);
        open.push_back(&*next);
      }
      if (std::erase_if(open, [](Link* link) { return link->step(); }) == 0) nap();
    }
    last = links_.back().got_last();
  }
}

void Player::stream() {
  Figures& figures = board->figures;
  probes_in_rounds_ = probe_.has_value();
  board->streaming = true;
  std::vector<Duration> times;
  for (const auto end = read_clock() + 1s * job_.stream_seconds; read_clock() < end;)
    times.push_back(lead_round(false));
  times.push_back(lead_round(true));
  probes_in_rounds_ = false;
  std::ranges::sort(times);
  figures.usual_round_seconds = seconds(times[times.size() / 2]);
  figures.longest_round_seconds = seconds(times.back());
  if (probe_) figures.stream_holds = probe_->take();
}

void Player::close() {
  probe_.reset();
  for (Link& link : links_) link.close();
  contexts_.clear();
}

void Player::lead() {
  Figures& figures = board->figures;
  const Usage bare = Usage::take();
  open_contexts();
  // The first listener also opens the context, which is no cost of a peer.
  for (cli::Context& context : contexts_) const cli::Listener first(context, 0);
  if (job_.probes_lock) probe_.emplace(contexts_.front());
  double cpu = cpu_seconds();
  listen();
  figures.set_up_cpu_seconds = cpu_seconds() - cpu;
  meet(listening);

  cpu = cpu_seconds();
  {
    std::jthread prober;
    if (clockid_t clock{}; probe_ && ::pthread_getcpuclockid(::pthread_self(), &clock) == 0) {
      probe_->watch_thread(clock);
      prober = std::jthread([&](const std::stop_token& token) {
        while (!token.stop_requested()) probe_->step();
      });
    }
    connect_in_turn();
  }
  if (probe_) figures.set_up_holds = probe_->take();
  lead_round(job_.rounds == 1);
  figures.set_up_cpu_seconds += cpu_seconds() - cpu;
  for (size_t round = 2; round <= job_.rounds; ++round) lead_round(round == job_.rounds);
  meet(exchanged);

  std::this_thread::sleep_for(500ms);
  figures.usage = Usage::take() - bare;
  if (job_.idle_seconds > 0) {
    cpu = cpu_seconds();
    std::this_thread::sleep_for(1s * job_.idle_seconds);
    figures.idle_share = (cpu_seconds() - cpu) / job_.idle_seconds;
  }
  figures.false_failovers = board->failovers;
  meet(rested);
  if (job_.stream_seconds > 0) stream();
  meet(streamed);

  cpu = cpu_seconds();
  close();
  figures.close_cpu_seconds = cpu_seconds() - cpu;
  figures.descriptors_left = (Usage::take() - bare).descriptors;
}

void Player::follow() {
  // Nobody looks at their counters, of which one process would have thousands.
  ::setenv("BRAID_STATS", "0", 1);
  open_contexts();
  listen();
  meet(listening);
  connect_in_turn();
  follow_rounds();
  meet(exchanged);
  meet(rested);
  if (job_.stream_seconds > 0) follow_rounds();
  meet(streamed);
  close();
}

void disturb(const Job& job) {
  while (!board->streaming && !board->failed && board->arrivals[streamed] == 0) std::this_thread::sleep_for(10ms);
  if (!board->streaming) return;
  std::this_thread::sleep_for(0.25s * job.stream_seconds);
  job.disturb();
}

}  // namespace

Result run(const Job& job) {
  const cli::Shared<Board> shared;
  board = &*shared;
  const size_t count = 2 * job.peers * job.communicators;
  const cli::Pages pages(count * sizeof(cli::Handle), cli::Pages::Scope::with_children);
  const std::span handles(reinterpret_cast<cli::Handle*>(pages.bytes().data()), count);

  const auto outcomes = cli::run_side_by_side(job.processes + 2, [&](size_t process) {
    if (process > job.processes) {
      disturb(job);
      return cli::Outcome{};
    }
    const cli::Outcome outcome = cli::run_child(1s * job.deadline_seconds, [&] {
      job.prepare(process == 0);
      cli::set_up_plugin_log(job.plugin, cli::Shown::warnings, false);
      Player player(job, process, handles);
      process == 0 ? player.lead() : player.follow();
    });
    // Only the first failure tells the cause.
    const bool first = outcome.status != cli::Status::pass && !board->failed.exchange(true);
    return first ? outcome : cli::Outcome{};
  });
  board->figures.failovers = board->failovers;
  const auto failure = std::ranges::find_if(outcomes, [](const auto& one) { return one.status != cli::Status::pass; });
  return {failure != outcomes.end() ? *failure : cli::Outcome{}, board->figures};
}

}  // namespace braid::scale
