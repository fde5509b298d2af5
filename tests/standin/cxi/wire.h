// Packets between the NICs of all processes, over a socket for each process, and the state of the links.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "base/descriptor.h"
#include "standin/cxi/cassini.h"
#include "standin/cxi/model.h"

namespace braid::standin::cxi {

constexpr size_t kMostPayload = 32 << 10;

struct Header {
  enum Type : uint8_t {
    put,
    get,     ///< One piece of it. The first is matched like a put.
    clear,   ///< The initiator has all of a get, and only now does the target report it.
    answer,  ///< To a put or a get.
    ping,    ///< It only finds out whether the process is there, and crosses any link.
  };

  Type type = put;
  c_return_code result = C_RC_OK;
  c_ptl_list list = C_PTL_LIST_PRIORITY;  ///< Where a put has matched.
  uint32_t nic = 0;                       ///< The initiator's.
  uint64_t process = 0;                   ///< The initiator's.
  uint64_t transfer = 0;
  uint32_t offset = 0;
  c_full_dma_cmd command{};
};

struct Packet {
  Header header;
  std::vector<std::byte> payload;
};

/// An endpoint's number on its NIC, which no other process gets while this lives.
struct Claim {
  uint32_t pid;
  Descriptor lock;
};

class Wire {
 public:
  Wire();

  std::optional<Claim> claim(uint32_t nic) const;
  /// Precedes the end of a claim.
  static void release(uint32_t nic, uint32_t pid);
  /// A request goes to the endpoint that its command names. If it cannot get there, an answer says why.
  void request(Packet packet);
  void answer(Header request, c_return_code result, std::vector<std::byte> payload = {});
  /// Moves what the links allow, and returns whether there was anything.
  bool exchange(const std::function<void(const Packet&)>& on_packet);
  /// Returns early if a packet comes.
  void wait(Duration time) const;

 private:
  struct Waiting {
    Packet packet;
    std::optional<Time> down_since;
  };

  enum class Fate { gone, held, no_room };

  Fate transmit(const std::string& to, Waiting& waiting, std::string_view links);

  uint64_t process_;
  Descriptor socket_;
  Descriptor links_;
  std::map<std::string, std::list<Waiting>> outboxes_;  ///< By the path of a socket.
  std::vector<Packet> refusals_;
};

}  // namespace braid::standin::cxi
