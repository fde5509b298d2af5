// The usual soft limit of 1,024 descriptors is too low for a large job, and NCCL raises it on one rank only.
#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

namespace braid {

/// Doubles the soft limit, as far as the hard one allows, if less than a quarter of it is above this descriptor.
/// With a negative one it does so in any case. Returns whether it did. A job that needs little keeps its limit, which
/// protects programs that call select.
inline bool raise_descriptor_limit(int fd) {
  const int error = errno;
  rlimit limit{};
  bool raised = ::getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max &&
                (fd < 0 || static_cast<rlim_t>(fd) >= limit.rlim_cur - limit.rlim_cur / 4);
  limit.rlim_cur = std::min(std::max<rlim_t>(2 * limit.rlim_cur, 1024), limit.rlim_max);
  raised = raised && ::setrlimit(RLIMIT_NOFILE, &limit) == 0;
  errno = error;
  return raised;
}

/// Makes a descriptor, and leaves room for the rest of the process. `make` returns as a system call does.
template <class Make>
int with_headroom(Make make) {
  int fd = make();
  // It tries again even if nothing was raised here, as another thread may have just done that.
  for (bool raised = true; raised && fd < 0 && errno == EMFILE; fd = make()) raised = raise_descriptor_limit(fd);
  if (fd >= 0) raise_descriptor_limit(fd);
  return fd;
}

}  // namespace braid
