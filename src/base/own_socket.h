#pragma once

#include "base/descriptor.h"

namespace braid {

/// Owns a socket, and has a forked child close its copy. A child that outlived this process would otherwise keep its
/// connections and its port open, and peers would never learn of the death.
class OwnSocket {
 public:
  OwnSocket() = default;
  explicit OwnSocket(int fd);
  OwnSocket(OwnSocket&&) noexcept = default;
  OwnSocket& operator=(OwnSocket&&) noexcept = default;
  ~OwnSocket() { release(); }

  /// For a socket that passes to a back end's module, which keeps its own record.
  Descriptor release() noexcept;

  int get() const { return fd_.get(); }

 private:
  Descriptor fd_;
};

}  // namespace braid
