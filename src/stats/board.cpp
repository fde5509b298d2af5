#include "stats/board.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <tuple>

#include "base/error.h"

namespace braid::stats {

Board::Board() : memory_(checked(::memfd_create(kName.data(), MFD_CLOEXEC), "make shared memory")) {
  checked(::fchmod(memory_.get(), S_IRUSR), "protect shared memory");
  const struct flock mine = {.l_type = F_WRLCK};
  checked(::fcntl(memory_.get(), F_SETLK, &mine), "lock shared memory");
}

void Board::post(const Snapshot& snapshot, int64_t now_ns) const {
  const Bytes bytes = snapshot.bytes();
  Header header{.length = static_cast<uint32_t>(bytes.size()), .checksum = checksum_of(bytes), .valid_ns = now_ns};
  // One call, so that a process that is stopped leaves a whole snapshot.
  const iovec parts[] = {{&header, sizeof header}, {const_cast<std::byte*>(bytes.data()), bytes.size()}};
  std::ignore = ::pwritev(memory_.get(), parts, std::size(parts), 0);
}

void Board::renew(int64_t now_ns) const {
  std::ignore = ::pwrite(memory_.get(), &now_ns, sizeof now_ns, offsetof(Header, valid_ns));
}

}  // namespace braid::stats
