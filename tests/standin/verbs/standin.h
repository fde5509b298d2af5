// A strict software NIC, and the controls that a test has over it. It has three faces:
//
//   libverbs.so  verbs RC; name it in NCCL_IBVERBS_LIB, or in VMRC_LIBIBVERBS_SO under the shim
//   libmrc.so    native MRC; name it in BRAID_MRC_LIBRARY, or in VMRC_LIBMRC_SO under the shim
//   libshim.so   verbs over MRC; name it in BRAID_MRC_SHIM. It passes verbs masks on, so it needs masks=microsoft
//
// They are built in $TEST_BUILDDIR/tests/standin/verbs/.libs. A breach of the rules prints "stand-in NIC: BREACH" and
// aborts. Packets travel over UDP, sent by a thread that runs while a device is open, so stopping a process stops its
// NIC too. The environment is read when devices are listed and none is open:
//
//   STANDIN_NICS   devices, separated by `;`. Each is a name and then words: "a mtu=1024 port link=ib; b mrc=0"
//   STANDIN_ALL    words that every device starts with
//   STANDIN_BUS    with this, the NICs reach the memory of a real GPU too; see bus/bus.h
//   STANDIN_SEED   for the random choices (1)
//   STANDIN_SYSFS  where to write the sysfs tree (a folder beside the libraries)
//
// A device that is named after an IP interface uses it, has its address as GID, and follows its carrier. That may be
// `lo`, or an interface in 198.18.0.0/15 in a network namespace of the test's own. Other devices use loopback, and
// their addresses are only labels: 198.19.DEVICE.PORT, counted from 0 and 1. In brackets are the defaults.
//
// Words for a port:
//   port           starts the device's next port, with the defaults
//   link=ib|roce   [roce]
//   lid=N          [unique in the process]
//   gids=A,B,...   the table: an IPv4 or IPv6 address (RoCE v2), the same after `v1/`, or `-` for a hole
//                  [link-local v1 and v2, the address v1 and v2, then four holes; on InfiniBand, one link-local]
//   net=NAME       only ports on the same net hear each other. GIDs, their types and LIDs must match too
//   mtu=BYTES [4096]   rate=GBIT [400]   pkeys=COUNT [2]   up=0|1 [1]
//   speed=GBIT     what ibv_query_port_speed says, as for a bond [it is not supported]
// Words for a device:
//   pci=PATH       where `device` points; a relative one is made under SYSFS/devices [pci0000:00/0000:00:1N.0]
//   peermem=0|1 [0]   dmabuf=0|1 [0]
//   cut=FILE       while that file exists, all its packets are lost without a word
//   direct=PATH    Data Direct, with the sysfs path that it reports. This loads a stand-in libmlx5.so.1
//   moves_flows    the UDP port of a queue pair in RTS can be changed. This loads that library too
//   gpu=FAULT      a DMA-BUF is `refused` although the probe passes, or reads are `denied`, or `silent` for ever
//   gpu=relaxed    as on AMD, only a write and then a read of a region without relaxed ordering are a flush
//   locks=0|1      with 0, two threads may not be in calls that touch one completion queue [1]
//   memlock=BYTES  registering more host memory than this in the process gives ENOMEM [no limit]
//   ece=OPTIONS    the bits that it supports [0: no ECE]
//   inline=BYTES [256]   depth=ENTRIES of a work queue [32768]
//   delay=MICROS   the longest that an arriving packet is held back, and that ERROR takes to act [300]
//   full=PERCENT   of posts that find the send queue full for no reason [0]
// Words for its MRC:
//   mrc=0|1 [1]   masks=header|microsoft [header]
//   immediates=N [32]   mpr=N [8]   mpr_step=N [2]
//   caps=BITS      1 trim NACK, 2 dynamic MPR, 4 service time [7]
//   loss=PERCENT   of packets that are lost on one path, which MRC hides [1]
//   errors=minus1|errno   how all calls fail [each as the header says]
//   version=A.B.C [1.0.1]   oldest=A.B.C [0.0.0]   of the API; the first device's count for the library
//
// A test that links libnic.la can call what follows, which covers its own process.
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "standin/gpu/pages.h"

namespace braid::standin {

struct MrcSettings {
  int max_wimm = 0;
  int max_wimm_dest = 0;
  int mpr = 0;
  int mpr_dest = 0;
  uint32_t caps = 0;
  uint64_t ev_profile = 0;
  uint64_t cc_profile = 0;
  bool hinted = false;
};

/// When a requester tries again. On RC all retries are linear, and a period of 0 means never.
struct Retries {
  static constexpr int kForEver = 25;

  uint64_t period_ns = 0;
  int linear = 0;
  int exponential = 0;
};

/// What was asked of a queue pair, and what became of it.
struct QpRecord {
  std::string device;
  uint32_t number = 0;
  bool mrc = false;
  bool destroyed = false;
  ibv_qp_cap cap{};
  ibv_qp_attr attr{};  ///< Every attribute that has been set, and the state.
  MrcSettings settings;
  Retries retries;
  uint32_t ece = 0;  ///< The options in force.

  uint64_t doorbells = 0;  ///< Calls that posted sends.
  uint64_t writes = 0;     ///< Without an immediate.
  uint64_t immediates = 0;
  uint64_t reads = 0;
  uint64_t inlined = 0;
  uint64_t signalled = 0;
  uint64_t bytes = 0;
  uint64_t found_full = 0;  ///< Posts that were refused with ENOMEM.
  uint64_t not_ready = 0;   ///< Times that the peer had no receive.
  uint64_t too_early = 0;   ///< Packets dropped before RTR. On hardware each costs the peer a whole timeout.

  bool to_itself() const { return attr.dest_qp_num == number; }
};

struct RegionRecord {
  enum Kind { host, peer_memory, dmabuf, data_direct };

  std::string device;
  uint64_t address = 0;
  size_t length = 0;
  unsigned access = 0;
  Kind kind = host;
  bool destroyed = false;
};

/// All that this process has made, oldest first.
std::vector<QpRecord> queue_pairs();
std::vector<RegionRecord> regions();

/// Raises PORT_ERR or PORT_ACTIVE. Devices must have been listed. A queue pair can still read from itself.
void set_port(const std::string& device, int port, bool up);
/// Raises an event that concerns a port or the whole device, and changes nothing else.
void raise_event(const std::string& device, ibv_event_type type, int port = 0);
/// Slows what each queue pair with this label sends. 0 loses it all, and a negative speed ends the fault.
void set_flow(uint32_t label, double megabits);

/// From now on a breach fails the call or the queue pair, and the process lives.
void tolerate_breaches();
/// Returns those since the last call.
std::vector<std::string> take_breaches();

/// What a NIC writes to it shows only once that NIC has read some device memory, by the same route: Data Direct or not.
/// Registered by its address without LOCAL_WRITE, it reads as zeros, as before Linux 6.2. To the stand-ins for CUDA and
/// HIP it is on GPU 0.
class DeviceMemory : public gpu::Pages {
 public:
  explicit DeviceMemory(size_t size);
  ~DeviceMemory();
};

}  // namespace braid::standin
