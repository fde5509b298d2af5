// All that the survey needs of MPI. It is a module, libbraid-mpi.so, so that the command runs where there is no MPI.
#pragma once

#include "cli/team/team.h"

namespace braid::cli::survey {

/// Only start() and finish() wait for other ranks. Collectives would wait for a lost host for ever, and not name it.
struct MpiModule {
  const char* version;
  Place (*start)();
  void (*send)(Envelope letter);
  /// Helps the sends along, and returns whether any is left.
  bool (*sending)();
  std::optional<Envelope> (*receive)();
  void (*finish)();
  /// Ends every rank.
  void (*abort)(int status);
};

}  // namespace braid::cli::survey
