#include "abi/linger.h"

#include <thread>

namespace braid::abi {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPatienceOnAbort = 500ms;
constexpr Duration kShortestNap = 100us;
constexpr Duration kLongestNap = 20ms;

using Look = Engine::Backlog (Engine::*)();

Engine::Backlog backlog_of(const Engines& engines, Look look) {
  Engine::Backlog all;
  for (const auto& [key, engine] : engines) {
    const Engine::Backlog one = (*engine.*look)();
    all = {all.messages || one.messages, all.packets || one.packets, all.aborted || one.aborted};
  }
  return all;
}

/// Returns the backlog for which `enough` held, given the time since `began`.
template <class Enough>
Engine::Backlog wait(const Engines& engines, Look look, Time began, Enough enough) {
  for (;;) {
    const Engine::Backlog backlog = backlog_of(engines, look);
    const Duration waited = read_clock() - began;
    if (enough(backlog, waited)) return backlog;
    std::this_thread::sleep_for(std::clamp(waited / 8, kShortestNap, kLongestNap));
  }
}

void report_dropped(const Engines& engines, const char* cause) {
  for (const auto& entry : engines) despite_no_memory([&] { entry.second->report_undelivered(cause); });
}

}  // namespace

void linger(Engines& engines) {
  const Engine::Backlog left =
      wait(engines, &Engine::backlog, read_clock(), [](const Engine::Backlog& backlog, Duration waited) {
        if (backlog.aborted) return !backlog.messages || waited >= kPatienceOnAbort;
        return !(backlog.messages || backlog.packets) || waited >= kLongestLinger;
      });
  if (left.messages && left.aborted) report_dropped(engines, "their communicator was aborted; see this rank's log");
  if (!left.messages || left.aborted) return engines.clear();
  end_delivered(engines);
  for (const auto& entry : engines) despite_no_memory([&] { entry.second->close_all(); });
}

void end_delivered(Engines& engines) {
  std::erase_if(engines, [](const auto& entry) { return !entry.second->backlog().messages; });
}

void linger_at_exit(const Engines& engines, Time began) {
  const Engine::Backlog left =
      wait(engines, &Engine::backlog_at_exit, began, [](const Engine::Backlog& backlog, Duration waited) {
        return !backlog.messages || (backlog.aborted && waited >= kPatienceOnAbort);
      });
  if (left.messages) report_dropped(engines, "this process exits with requests open; see its log");
}

}  // namespace braid::abi
