// The objects behind libfabric's handles. One lock covers them all: each entry point takes it in attempt().
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <rdma/providers/fi_prov.h>

#include <array>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "base/clock.h"
#include "standin/fabric/dice.h"
#include "standin/ofi/standin.h"

namespace braid::standin::ofi {

using Bytes = std::span<std::byte>;

// Rules (breaches.cpp)

std::mutex& big_lock();
/// Runs `call` under the lock. Returns 0, or minus the error with which it was refused.
int attempt(const std::function<void()>& call);
/// Fails the call in a way that a correct caller may meet.
[[noreturn]] void refuse(int error);
/// Aborts, unless breaches are tolerated.
void breach(const char* what);
/// Otherwise it is a breach, and the call fails.
inline void require(bool holds, const char* what, int error = FI_EINVAL) {
  if (holds) return;
  breach(what);
  refuse(error);
}
sim::Dice& dice();

/// What cannot be closed while others use it.
struct Used {
  int users = 0;
};

template <class Parent>
class Use {
 public:
  explicit Use(Parent& parent) : parent_(parent) { ++parent_.users; }
  Use(const Use&) = delete;
  Use& operator=(const Use&) = delete;
  ~Use() { --parent_.users; }
  Parent* operator->() const { return &parent_; }
  Parent& operator*() const { return parent_; }

 private:
  Parent& parent_;
};

template <class Object>
Object& object_of(void* handle) {
  return *static_cast<Object*>(static_cast<typename Object::Handle*>(handle));
}

template <class Object>
int close_object(fid* handle) {
  return attempt([&] {
    auto& object = object_of<Object>(handle);
    require(object.users == 0, "an object is closed while another uses it", FI_EBUSY);
    delete &object;
  });
}

// NICs (nics.cpp)

enum class Rdma { none, read, write, unsolicited };
enum class Kind { cxi, efa, direct };

struct Nic {
  std::string name;
  bool cxi = false;
  bool hmem = true;
  bool dmabuf = true;
  size_t gigabits = 100;
  std::string pci;
  size_t delay_us = 300;
  Duration late = std::chrono::milliseconds(300);
  size_t full = 0;
  bool has_writedata = false;
  size_t vni = 1;
  size_t entries = 16384;
  size_t most_endpoints = 511;
  size_t contiguous_kib = 4096;
  Rdma rdma = Rdma::unsolicited;
  bool direct = false;
  bool in_order = false;

  Link link = Link::up;
  size_t endpoints = 0;

  std::string domain_name() const { return cxi ? name : name + "-rdm"; }
};

std::deque<Nic>& nics();
void read_cxi_environment();
/// "hardware", "hybrid" or "software".
std::string match_mode();
size_t cxi_number(const char* name, size_t otherwise);

struct Address {
  std::array<uint8_t, 16> gid{};
  uint64_t endpoint = 0;
  uint64_t unused = 0;

  auto operator<=>(const Address&) const = default;
};

Address address_of(const Nic& nic);

// fi_getinfo (info.cpp)

constexpr size_t kCxiInject = 192;
constexpr size_t kEfaPacket = 8192;
constexpr size_t kDirectInject = 32;

fi_provider* provider(bool cxi);

// Fabrics, domains, tables and queues (domain.cpp)

struct Fabric : fid_fabric, Used {
  using Handle = fid_fabric;
  Kind kind;
};

struct Region;
struct Endpoint;

struct Domain : fid_domain, Used {
  using Handle = fid_domain;
  Domain(Fabric& parent, Nic& on) : fid_domain{}, fabric(parent), nic(on), kind(parent.kind) {}

  Use<Fabric> fabric;
  Nic& nic;
  Kind kind;
  uint64_t caps = 0;
  bool provider_keys = true;
  bool writedata = true;
  size_t vni = 0;
  int queues = 0;
  std::map<uint64_t, std::shared_ptr<Region>> regions;  ///< By key.
  std::vector<Endpoint*> endpoints;

  bool closing = false;
  std::condition_variable wake;
  std::thread engine;
};

struct Table : fid_av, Used {
  using Handle = fid_av;
  explicit Table(Domain& parent) : fid_av{}, domain(parent) {}
  fi_addr_t find(const Address& address) const;

  Use<Domain> domain;
  std::vector<std::optional<Address>> entries;
};

struct Completion {
  fi_cq_tagged_entry entry;
  int error = 0;
  fi_addr_t source = FI_ADDR_NOTAVAIL;
};

struct Queue : fid_cq, Used {
  using Handle = fid_cq;
  explicit Queue(Domain& parent) : fid_cq{}, domain(parent) { ++parent.queues; }
  ~Queue() { --domain->queues; }
  void add(const Completion& completion);

  Use<Domain> domain;
  size_t size = 0;
  size_t entry_size = 0;
  size_t immediates = 0;  ///< Among the completions.
  std::deque<Completion> completions;
  /// The last of those are events of the NIC's so far. The cxi provider makes completions of them only in a read.
  size_t events = 0;
};

struct Events : fid_eq, Used {
  using Handle = fid_eq;
  explicit Events(Fabric& parent) : fid_eq{}, fabric(parent) {}

  Use<Fabric> fabric;
};

int open_fabric(fi_fabric_attr* attributes, fid_fabric** out, void* context);

// Memory (memory.cpp)

/// Bytes that a NIC can reach.
struct Buffer {
  Bytes bytes;
  bool on_device = false;
  std::shared_ptr<Region> region;  ///< If they were named by a descriptor or a key.

  /// These two fail once the region is closed.
  bool read(size_t offset, Bytes into) const;
  bool write(const Nic& nic, size_t offset, std::span<const std::byte> from) const;
};

struct Region : fid_mr {
  using Handle = fid_mr;
  Domain* domain;
  RegionRecord* record;
  uint64_t secret;  ///< The key, which `key` shows only once it may be known.
  uintptr_t start;
  Bytes memory;
  uint64_t access;
  Endpoint* endpoint = nullptr;
  bool enabled = false;
  bool reachable = true;
};

extern fi_ops_mr region_makers;

Buffer local_buffer(Domain& domain, const iovec& range, void* descriptor, uint64_t access);
/// Nothing if the key is not, or no longer, one of this endpoint's.
std::optional<Buffer> remote_buffer(const Endpoint& endpoint, uint64_t key, uint64_t address, size_t length,
                                    uint64_t access);
void flush_writes(const Nic& nic);

}  // namespace braid::standin::ofi
