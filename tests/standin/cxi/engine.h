// The NICs as one process has them. A thread obeys their commands and moves their packets, so stopping the process
// stops them too. Counters, atomics, triggered work and waiting for events are not modelled.
#pragma once

#include <mutex>
#include <thread>
#include <tuple>

#include "standin/cxi/portal.h"

namespace braid::standin::cxi {

class Engine {
 public:
  /// A NIC, an endpoint on it, and one of that endpoint's portals.
  using Address = std::tuple<uint32_t, uint32_t, uint32_t>;

  /// Runs `call` on the only engine, with its lock held.
  template <class Call>
  static auto with(Call call) {
    Engine& engine = only();
    const std::lock_guard lock(engine.mutex_);
    return call(engine);
  }

  /// The thread runs while the process has an interface open, so that it is not taken for a leak.
  static void count_interfaces(int change);

  /// Transfers go on after their queues are gone, for as long as their memory is mapped, and then report nothing.
  void destroy(const EventQueue& queue);

  Wire wire;
  Memory memory;
  std::list<CommandQueue> command_queues;
  std::map<uint32_t, EventQueue> event_queues;
  std::map<uint32_t, Portal> portals;
  std::map<Address, Portal*> routes;
  std::array<size_t, kMostNics + 1> entries{};

 private:
  static Engine& only();
  void run(const std::stop_token& stop);
  void obey(CommandQueue& queue, const c_cmdu& command);
  void start(uint32_t nic, const c_full_dma_cmd& command, std::vector<std::byte> immediate = {});
  void on_request(Packet packet);
  void on_answer(const Packet& packet);
  void finish(const Header& answer);

  std::mutex mutex_;
  std::mutex thread_mutex_;
  int interfaces_ = 0;
  std::jthread thread_;
  std::map<uint64_t, Header> transfers_;  ///< Those that this process has started.
  uint64_t last_transfer_ = 0;
};

}  // namespace braid::standin::cxi
