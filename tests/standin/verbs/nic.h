// The NIC behind the faces. One lock covers it all: the NIC's thread holds it while it works, and a face takes it in
// attempt().
#pragma once

#include <netinet/in.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "base/clock.h"
#include "base/descriptor.h"
#include "standin/bus/bus.h"
#include "standin/fabric/dice.h"
#include "standin/verbs/standin.h"

#define STANDIN_EXPORT extern "C" __attribute__((visibility("default")))

namespace braid::standin {

using Bytes = std::span<std::byte>;
using GidBytes = std::array<uint8_t, 16>;

// Rules (nic.cpp)

/// Runs `call` under the lock. Returns 0, or the errno value with which it was refused.
int attempt(const std::function<void()>& call);
/// For calls that return an object, or null and errno.
template <class Call>
auto attempt_to_make(const Call& call) {
  decltype(call()) made = nullptr;
  if (const int error = attempt([&] { made = call(); })) errno = error;
  return made;
}
/// Fails the call in a way that a correct caller may meet.
[[noreturn]] void refuse(int error);
/// Aborts, unless breaches are tolerated.
__attribute__((format(printf, 1, 2))) void breach(const char* format, ...);
/// Otherwise it is a breach, and the call fails with EINVAL.
__attribute__((format(printf, 2, 3))) void require(bool holds, const char* format, ...);
/// The same, with EBUSY.
void require_unused(int users, const char* what);
/// For a mistake in the test's own set-up.
[[noreturn]] void give_up(const std::string& why);
sim::Dice& dice();

/// What callers hold is looked up before use, so that a stale handle, or one of another face, is a breach.
enum class Handle { context, pd, region, cq, qp, mrc_context, mrc_cq, mrc_qp, mrc_hint };
void hand_out(const void* handle, Handle kind);
void require_known(const void* handle, Handle kind);
void take_back(const void* handle);

// Devices (devices.cpp)

struct Gid {
  enum Type : uint8_t { hole, v1, v2 };

  GidBytes bytes{};
  Type type = hole;
};

struct Port {
  bool infiniband = false;
  uint16_t lid = 0;
  std::vector<Gid> gids;
  size_t net = 0;
  ibv_mtu mtu = IBV_MTU_4096;
  int gigabits = 400;
  int effective_gigabits = 0;
  int pkeys = 2;
  bool enabled = true;
  bool up = true;  ///< Enabled, and with a carrier.
};

struct MrcProfile {
  enum class Errors { as_documented, minus_one, value };

  bool present = true;
  bool microsoft = false;
  int immediates = 32;
  int mpr = 8;
  int mpr_step = 2;
  uint32_t caps = 7;
  size_t loss = 1;
  Errors errors = Errors::as_documented;
  uint32_t version = 0x01000001;
  uint32_t oldest = 0;
};

struct Device : ibv_device {
  std::string interface = "lo";
  in_addr address{htonl(INADDR_LOOPBACK)};
  std::vector<Port> ports{1};
  std::string pci;
  std::string direct;
  bool moves_flows = false;
  bool is_mlx5() const { return moves_flows || !direct.empty(); }
  bool peer_memory = false;
  bool dmabuf = false;
  bool locks = true;
  std::string gpu_fault;
  std::string cut_file;
  size_t memlock = SIZE_MAX;
  uint32_t ece = 0;
  uint32_t max_inline = 256;
  uint32_t depth = 32768;
  size_t delay_us = 300;
  size_t full = 0;
  MrcProfile mrc;

  bool on_loopback() const { return interface == "lo"; }
  bool has_port(size_t number) const { return number >= 1 && number <= ports.size(); }
  bool has_carrier() const;
};

/// They are never destroyed.
const std::vector<Device*>& devices();
/// Reads the environment, unless it says what it said before.
void describe_devices();
bool in_test_range(in_addr address);
std::string library_folder();

// Contexts and their events (nic.cpp)

struct Events {
  Events();

  void raise(const ibv_async_event& event);
  /// Blocks unless the descriptor was made non-blocking. Call it without the lock. Returns an errno value.
  int take(ibv_async_event& event);

  Descriptor ready;
  std::deque<ibv_async_event> queue;
  int waiters = 0;
};

/// What verbs and MRC contexts have in common. The NIC's thread runs while there is one.
struct Opening {
  Device& device;
  Events events;
  int children = 0;
};

/// close() needs the lock, and the other two must be called without it.
void open(Opening& opening);
void close(Opening& opening, const void* handle);
void stop_if_closed();
bool any_open();

void acknowledge(const ibv_async_event& event);
/// Drops the events that wait for a queue about to be destroyed.
void forget_events(Opening& opening, const void* queue);

struct Context : verbs_context, Opening {
  explicit Context(Device& opened) : verbs_context{}, Opening{opened} {}
};
Context& context_of(ibv_context* context);

struct Pd : ibv_pd {
  int users = 0;
};
Pd& pd_of(ibv_pd* pd);

// Memory (memory.cpp)

struct Region : ibv_mr {
  RegionRecord& record;
  const Device& device;
  std::byte* memory;
  std::shared_ptr<const bus::Window> window;  ///< Only for the memory of a real GPU, where `memory` cannot be touched.
};

/// `fd` and `offset` are for the two kinds of DMA-BUF. Host and peer memory are told apart by `address`.
ibv_mr* register_region(ibv_pd* pd, RegionRecord::Kind kind, void* address, size_t length, uint64_t iova,
                        unsigned access, int fd = -1, uint64_t offset = 0);
void deregister_region(ibv_mr* mr);

struct Access {
  const ibv_pd* pd;
  uint32_t key;
  uint64_t address;
  uint64_t length;
  unsigned rights;  ///< They also say whether the key is a remote one.
};
/// Null if it is denied. That is a breach, unless the region has been deregistered and `may_be_gone`.
const Region* find_region(const Access& access, bool may_be_gone);
void dma_read(const Region& region, uint64_t address, Bytes into);
void dma_write(const Region& region, uint64_t address, Bytes from);
/// What an RDMA READ of this region does to the NIC's earlier writes.
void flush_writes(const Region& region);

// Queues (queues.cpp has the calls, and transport.cpp the protocol)

struct Qp;

struct Cq : ibv_cq {
  struct Entry {
    ibv_wc wc;
    Qp* qp;
    uint64_t frees;  ///< The send queue is free up to here once it is polled. 0 for a receive.
  };

  Cq(Opening& parent, ibv_context* verbs, int capacity, bool is_mrc);
  int poll(int most, ibv_wc* out);
  void destroy();

  Opening& opening;
  const bool mrc;
  std::deque<Entry> entries;
  std::atomic<bool> empty = true;     ///< So that a spinning caller leaves the lock alone.
  std::atomic<bool> touched = false;  ///< A thread is in a call that would take its lock.
  bool overrun = false;
  int users = 0;
};

/// What two ends must agree on for a packet to be heard at all.
struct Route {
  GidBytes from{};
  GidBytes to{};
  size_t net = 0;
  uint16_t pkey_index = 0;
  Gid::Type type = Gid::hole;  ///< A hole stands for InfiniBand, where the addresses are LIDs.
  bool mrc = false;

  bool operator==(const Route&) const = default;
};

/// The head of a datagram.
struct Packet {
  static constexpr uint32_t kMagic = 0x62726964;
  enum Kind : uint8_t { data, probe, ack };

  uint32_t magic = kMagic;
  uint32_t qp = 0;
  uint32_t psn = 0;     ///< In an ack, the first that is not done.
  uint64_t serial = 0;  ///< Counts transmissions. An ack echoes the highest, so older ones that it lacks are lost.
  Route route;
  Kind kind = data;

  bool first_try = false;
  bool has_immediate = false;
  uint32_t immediate = 0;
  uint32_t rkey = 0;
  uint64_t address = 0;  ///< This and the length are those of the whole write.
  uint64_t length = 0;
  uint64_t offset = 0;
  // For the responder to judge the requester by.
  ibv_mtu mtu = IBV_MTU_256;
  uint32_t ece = 0;
  int immediates = 0;
  int max_wimm = 0;  ///< This and the next are 0 where the masks cannot set them.
  int mpr = 0;
  uint32_t needed_caps = 0;

  uint64_t arrived = 0;  ///< A bit for each packet from `psn` on.
  bool not_ready = false;
  ibv_wc_status verdict = IBV_WC_SUCCESS;
};

struct Datagram {
  Packet packet;
  std::vector<std::byte> payload;
};

/// A UDP socket. A queue pair's number is its socket's port and then its index here, so it needs no directory.
struct Socket {
  explicit Socket(const Device& owner);
  /// False if it must be offered again later. Losing it is no failure.
  bool send(const Qp& from, const Packet& packet, Bytes payload);

  const Device& device;
  Descriptor descriptor;
  uint16_t port = 0;
  std::map<uint8_t, Qp*> qps;
  std::set<uint8_t> awake;  ///< The queue pairs that may have something to do. The others cost nothing.
  uint8_t last_index = 0;
  bool blocked = false;
  std::multimap<Time, Datagram> held;
};

/// Gives it a socket and a number.
void attach(Qp& qp);
void detach(Qp& qp);
/// Has the NIC's thread look at this queue pair, or at all.
void wake(Qp& qp);
void wake_all();
/// Negative if the flow has no fault.
double flow_megabits(uint32_t label);

struct Masks {
  int required;
  int optional;

  bool allow(int mask) const { return (mask & required) == required && (mask & ~(required | optional)) == 0; }
};

struct Qp : ibv_qp {
  struct Work {
    ibv_send_wr wr;
    std::vector<ibv_sge> pieces;
    std::vector<std::byte> inlined;
    uint64_t length = 0;
    uint64_t number = 0;
    int immediates = 0;  ///< In flight when it was posted, itself included.
    bool arrived = false;
  };
  struct Flight {
    Work* work;
    uint64_t offset;
    size_t size;
    uint64_t serial = 0;  ///< 0 while it waits to be sent.
    bool tried = false;
    bool arrived = false;
  };

  Qp(Opening& parent, Pd& domain, Cq& sends, Cq& arrivals, const ibv_qp_cap& cap, bool all_signalled);
  void destroy();
  /// Checks the order of states.
  void require_step(const ibv_qp_attr& to, int mask) const;
  /// Checks the values and takes the step. The face has checked the masks.
  void modify(const ibv_qp_attr& to, int mask);
  void post(ibv_send_wr* list, ibv_send_wr** bad);
  void post(ibv_recv_wr* list, ibv_recv_wr** bad);
  void complete(Cq& cq, ibv_wc wc, uint64_t frees);
  const Port& port() const { return opening.device.ports[record.attr.port_num - 1]; }

  void receive(Datagram& datagram, Time now);
  /// Sends at most one acknowledgement and one packet. Returns when it next has something to do.
  Time work(Time now);
  bool at_rest() const { return !owes_ack && works.empty() && flights.empty(); }
  /// Goes to ERROR at once, and flushes. The oldest send gets `status`.
  void fail(ibv_wc_status status);

  Opening& opening;
  QpRecord& record;
  const bool signal_all;
  Socket* socket = nullptr;
  Route route;
  bool ece_set = false;
  uint32_t needed_caps = 0;
  int* hint_users = nullptr;
  bool live = false;           ///< It hears packets.
  Time dies_at = Time::max();  ///< The caller's move to ERROR acts a little later.

  // As requester
  std::deque<Work> works;
  uint64_t sends_posted = 0;
  uint64_t sends_freed = 0;
  int immediates_in_flight = 0;
  size_t works_cut = 0;  ///< Those that are wholly in flights, and then the bytes of the next.
  uint64_t bytes_cut = 0;
  std::deque<Flight> flights;
  uint32_t first_psn = 0;
  uint64_t serial = 0;
  int tries = 0;
  int not_ready_tries = 0;
  uint64_t not_ready_serial = 0;
  Duration probe_gap{};
  Time probe_at;
  Time try_ends;
  Time paced_until;

  // As responder
  std::deque<uint64_t> receives;
  uint32_t receives_unpolled = 0;
  uint32_t expected_psn = 0;
  uint64_t packets_done = 0;
  std::map<uint64_t, Datagram> ahead;
  uint64_t serial_seen = 0;
  bool owes_ack = false;

 private:
  void connect(const ibv_qp_attr& to);
  void post_one(const ibv_send_wr& wr);

  bool send(Packet& packet, Bytes payload = {}) const;
  void restart_timer(Time now);
  void mind_timer(Time now);
  void cut_flights(Time now);
  bool transmit(Time now);
  bool gather(const Flight& flight, std::vector<std::byte>& payload);
  void take_ack(const Packet& ack, Time now);
  void retire();
  bool read(const Work& request);

  void take_request(Datagram& datagram);
  bool agrees(const Packet& packet) const;
  bool place(Datagram& datagram);
  void deliver();
  void send_ack(ibv_wc_status verdict);
  void reject(ibv_wc_status verdict, ibv_event_type event);
};

}  // namespace braid::standin
