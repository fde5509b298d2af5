// Letters between the ranks of the job.
#pragma once

#include <optional>

#include "base/clock.h"
#include "cli/driver/children.h"
#include "cli/survey/mpi_module.h"

namespace braid::cli::survey {

/// MPI runs in a child. This process thus keeps one thread and no fabric's state, and may go on forking.
class Team {
 public:
  /// Throws BadInput if there is no MPI.
  Team();

  const Place& place() const { return place_; }
  void send(const Envelope& letter) const;
  /// From any rank. Nothing once the deadline has passed.
  std::optional<Envelope> receive(Time deadline = Time::max()) const;

  /// Every rank must call this, or one of them abort().
  void finish() const;
  void abort(int status) const;

 private:
  Servant mpi_;
  Place place_;
};

}  // namespace braid::cli::survey
