// Strict libfabric providers named `cxi` and `efa`, and the controls that a test has over them.
//
// The real libfabric loads them: set FI_PROVIDER_PATH to $TEST_BUILDDIR/tests/standin/ofi/.libs before the first call.
// Of two providers with one name it keeps that with the higher version, so these win over the built-in ones.
//
// A breach of the rules prints "stand-in NIC: BREACH" and aborts. Packets travel over unix sockets, moved by a thread
// for each domain, so stopping a process stops its NIC too. A process that forks with a domain open must leave the
// providers alone in the child. Reads are modelled up to 16 KiB. The environment is read on first use:
//
//   STANDIN_CXI    NICs, separated by `;`. Each is a name and then words: "cxi0 profile=2.5; cxi1 hmem=0"
//   STANDIN_EFA    the same. Unset, the provider offers nothing. Domains are NAME on cxi and NAME-rdm on efa
//   STANDIN_OFI    words that every NIC starts with
//   STANDIN_SEED   for the random choices (1)
//
// As in the real provider, FI_CXI_* and FI_UNIVERSE_SIZE are read once, when libfabric loads it. In brackets are the
// defaults.
//
// Words for any NIC:
//   hmem=0|1 [1]   dmabuf=0|1 [1]   rate=GBIT [200 on cxi, 100 on efa]
//   pci=0000:1a:00.0   [0000:1N:00.0 for the Nth NIC]
//   delay=MICROS   the longest that a packet or a completion is held back [300]
//   late=MILLIS    until a dead peer's error [300]
//   full=PERCENT   of posts that give -FI_EAGAIN for no reason [0]
// Words for cxi:
//   profile=1.22|2.5   on 2.5, FI_CXI_ENABLE_WRITEDATA turns fi_writedata on [1.22]
//   vni=N          of the default service, used without an auth key or SLINGSHOT_VNIS. 0 means none [1]
//   entries=N      for posted receives and unexpected messages. Beyond it, hardware matching stalls, and hybrid
//                  matching moves to software for good [16384]
//   endpoints=N    that the NIC has [511]
//   contiguous=KIB the most that the kernel can find for a command queue [4096]
// Words for efa:
//   profile=none|read|write|unsolicited   the RDMA that the NIC has; each includes those before it [unsolicited]
//   direct=0|1     offers the fabric efa-direct, ahead of efa [0]
//   inorder=0|1    grants the options for 128-byte blocks [0]
//
// A test that links libprovider.la can call what follows, which covers its own process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "standin/gpu/pages.h"

/// The ordinal of the GPU whose DeviceMemory holds this address, or -1.
extern "C" int standin_device_of(const void* address);
/// The same place in its contents, or null.
extern "C" void* standin_contents_of(const void* address);
/// Makes all that any NIC has written visible, for the stand-in of CUDA.
extern "C" void standin_flush_writes();

namespace braid::standin::ofi {

/// What was asked of an endpoint, and what became of it.
struct EndpointRecord {
  std::string nic;
  std::string fabric;  ///< cxi, efa or efa-direct.
  uint32_t tclass = 0;
  size_t tx_size = 0;
  size_t cq_size = 0;               ///< Of the queue for receives.
  std::map<int, uint64_t> options;  ///< Those that fi_setopt accepted, by their FI_OPT_ number.
  bool closed = false;
  // These four are of cxi.
  uint64_t pinned = 0;          ///< The bytes of its event queues and of its buffers for unexpected messages.
  uint64_t host_registers = 0;  ///< How often it has had the GPU's runtime register such a buffer.
  uint64_t posted = 0;          ///< The most receives that it has held at once.
  uint64_t abandoned = 0;       ///< Matched receives when it was closed, which the real NIC would go on filling.
  /// Untagged receives when it was closed, if it has had an untagged message. The real cxi provider can crash when one
  /// more meets them.
  uint64_t left_posted = 0;

  uint64_t posts = 0;  ///< Sends, writes and reads.
  uint64_t tagged_sends = 0;
  uint64_t pulled = 0;      ///< Tagged sends whose receiver has matched them, and asked for the payload.
  uint64_t immediates = 0;  ///< Writes with CQ data.
  uint64_t reads = 0;
  uint64_t payload = 0;     ///< The bytes of tagged sends and writes that have left it.
  uint64_t unsent = 0;      ///< The bytes of writes that have been posted, and have not left it.
  uint64_t unexpected = 0;  ///< Tagged messages that arrived before their receive was posted.
};

struct RegionRecord {
  enum Kind { host, device, dmabuf };

  std::string nic;
  size_t length = 0;
  Kind kind = host;
  int iface = 0;    ///< An fi_hmem_iface.
  int ordinal = 0;  ///< Given with FI_HMEM_CUDA.
  bool closed = false;
};

/// All that this process has made, oldest first.
std::vector<EndpointRecord> endpoints();
std::vector<RegionRecord> regions();

/// The FI_CXI_* variables, FI_MR_CACHE_MONITOR and FI_UNIVERSE_SIZE, as they were when libfabric loaded cxi.
std::map<std::string, std::string> cxi_environment();

enum class Link {
  up,
  down,        ///< Nothing passes. Transfers from and to the NIC fail at their initiator after `late`.
  silent,      ///< Congested: nothing passes and nothing fails, and all arrives once the link is up.
  no_pulls,    ///< Congested only for the payload that follows a match.
  unreadable,  ///< Reads of its memory get no answer until that ends.
  denying,     ///< Reads of its memory fail.
  forgetful,   ///< The NIC is failing: it acknowledges writes, and loses their immediates.
};

/// Takes the name in STANDIN_CXI or STANDIN_EFA, at any time. An endpoint can still read from itself.
void set_link(const std::string& nic, Link link);

/// From now on a breach fails the call or loses the event, and the process lives.
void tolerate_breaches();
/// Returns those since the last call.
std::vector<std::string> take_breaches();

/// What a NIC writes to it shows only once that NIC has read some device memory with fi_read. It must be registered
/// with FI_HMEM_CUDA or FI_HMEM_ROCR.
class DeviceMemory : public gpu::Pages {
 public:
  explicit DeviceMemory(size_t size, int gpu = 0);
  ~DeviceMemory();

  const int ordinal;
};

}  // namespace braid::standin::ofi
