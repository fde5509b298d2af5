// Owners for libfabric's objects, and its errors as ours.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <sys/socket.h>

#include <memory>

#include "base/descriptor.h"
#include "base/error.h"

namespace braid::ofi {

struct Closer {
  template <class Object>
  void operator()(Object* object) const {
    fi_close(&object->fid);
  }
  void operator()(fi_info* info) const { fi_freeinfo(info); }
};

template <class Object>
using Owned = std::unique_ptr<Object, Closer>;

/// An IPv6 address goes when its NIC is taken down.
struct AddressGone : Error {
  using Error::Error;
};

inline void require(ssize_t result, const char* call) {
  if (result >= 0) return;
  // 1.17 calls a lack of descriptors an I/O error.
  const bool exhausted = Descriptor(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)).get() < 0 && errno == EMFILE;
  const int code = exhausted ? EMFILE : static_cast<int>(-result);
  if (code == FI_EADDRNOTAVAIL) throw AddressGone(Fault::system, "libfabric's {} found no such address", call);
  throw Error(Fault::system, "libfabric's {} failed: {}; FI_LOG_LEVEL=warn says more", call,
              code < FI_ERRNO_OFFSET ? describe_errno(code) : fi_strerror(code));
}

/// Calls `open` with the place for a new object, and owns the result.
template <class Object, class Open>
Owned<Object> make(const char* call, Open open) {
  Object* object = nullptr;
  require(open(&object), call);
  return Owned<Object>(object);
}

}  // namespace braid::ofi
