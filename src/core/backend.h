// What a fabric must supply. A back end only moves bytes: it knows nothing of connections, grants or retries.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/ip_address.h"
#include "core/limits.h"

namespace braid {

using PathAddress = std::vector<uint8_t>;

enum class Mover { write, tagged };

inline const char* name_of(Mover mover) { return mover == Mover::write ? "write" : "tagged"; }

/// Ends the name of a verbs device where it stands for that device's direct link to a GPU.
constexpr std::string_view kDirectSuffix = "_dma";

struct Nic {
  enum class Kind : uint8_t {
    card,
    virtual_link,  ///< Such as a bond, a VLAN or a container's interface.
    overlay,       ///< A bridge or a tunnel.
  };

  std::string name;
  IpAddress ip{};  ///< The NIC's IP address, or its GID.
  int prefix = 0;  ///< Of its subnet, in the 128-bit form.
  bool infiniband = false;
  Kind kind = Kind::card;
  bool unplugged = false;  ///< It had no link when the process started.
  int megabits = 0;
  uint32_t mtu = 0;    ///< 0 where the fabric agrees on one by itself.
  uint32_t scope = 0;  ///< See OwnAddress. Peers are not told.

  OwnAddress own_address() const { return {ip, scope}; }
};

/// What is to be registered.
struct Memory {
  std::span<std::byte> bytes;
  bool written_by_peer = false;
  bool on_gpu = false;
  int dmabuf = -1;  ///< Valid only during the call.
  uint64_t dmabuf_offset = 0;
};

/// Registered memory. Destroying it is no fence: a write under way may go on, unless Config::fences is false.
struct Region {
  virtual ~Region() = default;
  std::span<std::byte> memory;
  bool on_gpu = false;
  uint64_t address = 0;                   ///< What a peer calls the first byte.
  std::array<uint64_t, kMaxNics> keys{};  ///< One for each NIC of the transport.
};

struct Chunk {
  std::span<std::byte> bytes;
  const Region* region;
  uint32_t immediate;  ///< The immediate or the tag.
  uint32_t cookie;     ///< Comes back in on_sent.
  uint64_t address;    ///< Of the destination. A tagged send need not use it, or the key.
  uint64_t key;
};

/// How far a flush through one NIC has got. The transport updates it.
struct FlushMark {
  uint64_t number = 0;            ///< Number of the RDMA read that will prove the flush.
  const char* trouble = nullptr;  ///< Why the NIC gives no proof at present, as a string constant.
};

class PathEvents {
 public:
  /// A chunk is in the peer's memory, or a frame has left ours.
  virtual void on_sent(uint32_t /*cookie*/) {}
  virtual void on_frame(Bytes /*frame*/) {}
  /// `cause` is a string constant.
  virtual void on_error(const char* cause) = 0;

 protected:
  ~PathEvents() = default;
};

/// Arrivals are not reported by path, because a shared endpoint cannot tell where they came from.
class Arrivals {
 public:
  /// `length` counts only with Identity::measures_writes.
  virtual void on_written(uint32_t immediate, size_t nic, size_t length) = 0;
  virtual void on_received(uint32_t immediate, size_t length) = 0;

 protected:
  ~Arrivals() = default;
};

/// One end of a reliable stream. A post never blocks: one that returns false did nothing and may be tried again.
/// The core fences a path before it destroys it, and no event of the path is reported after that.
class Path {
 public:
  enum class Role { notes, sending, receiving };

  virtual ~Path() = default;
  /// Paths with different numbers take different ways through the network, if it has several. Returns whether that
  /// has an effect, which once the path is connected takes a NIC that can move a flow.
  virtual bool steer(uint32_t /*route*/) { return false; }
  /// A receiving path's address is final only once it is ready.
  virtual PathAddress address() const = 0;
  virtual void connect(const PathAddress& peer) = 0;
  /// Whether the other end may post. A path that is not ready gets so, or fails, some time after connect.
  virtual bool ready() const { return true; }
  /// Frames arrive and complete in the order posted. Chunks may do so in any.
  virtual bool send_frame(Bytes frame, uint32_t cookie) = 0;
  virtual bool send_chunk(const Chunk& chunk) = 0;
  /// Tagged mover only.
  virtual bool receive_chunk(const Chunk& chunk) = 0;
  /// A request waits for this path. A back end that cannot afford to look at all its paths looks at this one now.
  virtual void expect() {}
  /// Starts to take back a receiving path's posts, and says whether a fence can be proved now. Is repeated until then,
  /// except on abort.
  virtual bool wind_down() { return true; }
  /// Says before the fence that no write is on its way to this receiving path, nor will be. Where a fence is dear, it
  /// can then be left out.
  virtual void mark_empty() {}
  /// On return the path touches memory no more. The next poll reports what it can of what happened before.
  virtual void fence() = 0;
  /// After the fence: whether that is certain. See also Config::fences.
  virtual bool fence_proved() const { return true; }
  /// After the fence: whether a chunk that its NIC acknowledged may never have reached memory.
  virtual bool doubtful() const { return false; }
  /// Changes while chunks cross, even in part, if the fabric can tell. It may be slow: it is asked only after silence.
  virtual uint64_t bytes_moved() { return 0; }
};

/// A device's NICs and standbys, for one context. Only registering and deregistering may overlap other calls.
///
/// Data calls are the posts, `expect`, `progress` and `flush`. The other calls of a transport and its paths, but for
/// destructors, may let those run meanwhile, and must do so around whatever can block: see ProgressLock.
class Transport {
 public:
  virtual ~Transport() = default;
  /// `index` tells paths of one role to one peer apart, so that they can be spread over threads or routes.
  /// Returns null while the NIC cannot be used.
  virtual std::unique_ptr<Path> open_path(Path::Role role, size_t nic, size_t index, PathEvents& events) = 0;
  virtual std::unique_ptr<Region> register_memory(const Memory& memory) = 0;
  /// Reports every completion that has come. It costs no more for peers that are idle.
  virtual void poll(Arrivals& arrivals) = 0;
  /// The same for the data path, which may leave some for later.
  virtual void progress(Arrivals& arrivals) { poll(arrivals); }
  /// The control thread's visit, which may report events of paths. Returns whether the next should come soon.
  virtual bool maintain() { return false; }
  /// Makes what a NIC has written so far visible to the GPU that holds `byte`. Returns true only on proof, and is
  /// repeated until then. A NIC in trouble says so in the mark, and goes on trying.
  virtual bool flush(size_t /*nic*/, const Region& /*region*/, const std::byte* /*byte*/, FlushMark& /*mark*/) {
    return true;
  }

  /// Whether one thread moves all chunks at present, although there could be more. Config::serial then applies.
  bool serial = false;
};

}  // namespace braid
