#pragma once

#include "base/descriptor.h"

namespace braid::control {

/// Owns a socket, and has a forked child close its copy. A child that outlived this process would otherwise keep the
/// control links and their listeners open, and peers would never learn of the death.
class OwnSocket {
 public:
  OwnSocket() = default;
  explicit OwnSocket(int fd);
  OwnSocket(OwnSocket&&) noexcept = default;
  OwnSocket& operator=(OwnSocket&&) noexcept = default;
  ~OwnSocket();

  int get() const { return fd_.get(); }

 private:
  Descriptor fd_;
};

}  // namespace braid::control
