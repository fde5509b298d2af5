// The memory that the program `track` shares with the processes on its NICs. main.cpp describes the whole.
#pragma once

#include <infiniband/verbs.h>

#include "standin/shared_memory.h"

namespace braid::standin::track {

constexpr uint32_t kMostHosts = 8;
constexpr uint32_t kMostNics = 4;  ///< Of one host.
constexpr uint32_t kPorts = kMostHosts * kMostNics;
constexpr uint32_t kInlineBytes = 512;
constexpr uint32_t kMostCommands = 1 << 12;
constexpr uint32_t kMostCompletions = 1 << 16;

/// Odd hosts get odd ports, and so hang on the wire's other switch.
constexpr uint32_t port_of(uint32_t host, uint32_t nic) { return nic * kMostHosts + host; }

/// So a key says where its region is.
constexpr bool is_gpu_key(uint32_t key) { return key % 2 == 1; }

struct Region {
  uint32_t key;
  uint32_t access;
  uint64_t address;
  uint64_t length;
  uint64_t target;  ///< Where `address` is: in the process, or on the GPU's bus.
};

struct Shape {
  uint32_t port;
  uint32_t send_queue;
  uint32_t receive_queue;
  bool reliable;
};

/// What ibv_modify_qp has set so far.
struct Connection {
  ibv_qp_state state;
  uint32_t remote;
  uint32_t remote_port;
  uint32_t flow_label;
  uint8_t timeout;
  uint8_t retries;
};

struct Request {
  uint64_t id;
  ibv_wr_opcode opcode;
  uint32_t immediate;
  ibv_sge local;
  uint64_t remote_address;
  uint32_t remote_key;
  bool signalled;
  bool copied;  ///< Its bytes are in the command.
};

/// Bytes that only take their time on the wire. Their arrival is a completion with this `id`.
struct Transit {
  uint64_t id;
  uint32_t from_port;
  uint32_t to_port;
  uint32_t length;
  uint32_t queue;
};

struct Command {
  enum Kind : uint8_t { add_region, remove_region, create, modify, destroy, send, receive, transit };

  Kind kind;
  uint32_t subject;  ///< A queue pair, or the flow of a transit.
  union {
    Region region;
    Shape shape;
    Connection connection;
    Request request;
    Transit passage;
  };
  std::array<std::byte, kInlineBytes> bytes;
};

using Commands = Ring<Command, kMostCommands>;
using Completions = Ring<ibv_wc, kMostCompletions>;

struct Shared {
  /// As ibv_port_attr has it.
  static constexpr uint8_t kLaneSpeed = 32;

  pid_t server;
  pid_t launcher;
  uint32_t nics;
  uint32_t lanes;                     ///< Of a link: 1 or 4, each of 25 Gb/s.
  std::atomic<uint32_t> last_number;  ///< Of queue pairs and keys.
  /// How often each port has gone down or come back. It is down while this is odd.
  std::array<std::atomic<uint32_t>, kPorts> changes;
  Table<Commands, 64> processes;
  Table<Completions, 4096> completion_queues;

  bool is_up(uint32_t port) const { return changes[port] % 2 == 0; }
  uint8_t width() const { return lanes == 1 ? 1 : 2; }
};

}  // namespace braid::standin::track
