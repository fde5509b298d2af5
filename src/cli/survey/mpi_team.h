#pragma once

#include "cli/driver/children.h"
#include "cli/team/team.h"

namespace braid::cli::survey {

/// MPI runs in a child. This process thus keeps one thread and no fabric's state, and may go on forking.
class MpiTeam final : public Team {
 public:
  /// Throws BadInput if there is no MPI.
  MpiTeam();
  static bool is_installed();

  Place place() const override { return place_; }
  void send(const Envelope& letter) override;
  std::optional<Envelope> receive(Time deadline) override;
  void finish() override;
  void abort(int status) override;

 private:
  Servant mpi_;
  Place place_;
};

}  // namespace braid::cli::survey
