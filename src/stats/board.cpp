#include "stats/board.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <tuple>

#include "base/digest.h"
#include "base/error.h"

namespace braid::stats {

Board::Board() : memory_(checked(::memfd_create(kName.data(), MFD_CLOEXEC), "make shared memory")) {
  checked(::fchmod(memory_.get(), S_IRUSR), "protect shared memory");
  const struct flock mine = {.l_type = F_WRLCK};
  checked(::fcntl(memory_.get(), F_SETLK, &mine), "lock shared memory");
}

void Board::post(const Snapshot& snapshot) const {
  const Bytes bytes = snapshot.bytes();
  Header header{.length = static_cast<uint32_t>(bytes.size()), .checksum = fnv1a<uint64_t>(bytes)};
  // One call, so that a process that is stopped leaves a whole snapshot.
  const iovec parts[] = {{&header, sizeof header}, {const_cast<std::byte*>(bytes.data()), bytes.size()}};
  std::ignore = ::pwritev(memory_.get(), parts, std::size(parts), 0);
}

}  // namespace braid::stats
