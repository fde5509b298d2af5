#include "core/session/handle.h"

#include <cstddef>
#include <cstring>

#include "base/digest.h"
#include "base/error.h"

namespace braid {
namespace {

uint32_t checksum_of(const Handle& handle) {
  return fnv1a<uint32_t>(std::as_bytes(std::span(&handle, 1)).first(offsetof(Handle, checksum)));
}

}  // namespace

void Handle::write(void* to) const {
  Handle sealed = *this;
  sealed.checksum = checksum_of(sealed);
  std::memcpy(to, &sealed, sizeof sealed);
}

Handle Handle::read(const void* from) {
  Handle handle;
  std::memcpy(&handle, from, sizeof handle);
  if (handle.magic != kMagic)
    throw Error(Fault::usage, "the peer's handle was not made by braid; set NCCL_NET=braid on every rank");
  if (handle.checksum != checksum_of(handle) || handle.address_count == 0 ||
      handle.address_count > handle.addresses.size())
    throw Error(Fault::argument, "the peer's handle is damaged; pass all {} bytes from listen to connect unchanged",
                sizeof handle);
  return handle;
}

}  // namespace braid
