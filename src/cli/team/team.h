// Letters between rank 0 and the other ranks of a job.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/clock.h"

namespace braid::cli {

struct Place {
  int rank = 0;
  int ranks = 0;
};

struct Envelope {
  int rank = 0;  ///< Of the other end.
  std::string bytes;
  bool lost = false;  ///< In place of a letter: that rank has gone.
};

struct Absentee {
  std::string name;
  std::string cause;
};

class Team {
 public:
  virtual ~Team() = default;

  virtual Place place() const = 0;
  /// At rank 0, by rank: those that never joined.
  virtual std::map<int, Absentee> absentees() const { return {}; }
  virtual void send(const Envelope& letter) = 0;
  /// From any rank. Nothing once the deadline has passed. A rank that has lost rank 0 throws an Error.
  virtual std::optional<Envelope> receive(Time deadline) = 0;

  /// Every rank must call this, or rank 0 abort(), which ends the others.
  virtual void finish() = 0;
  virtual void abort(int status) = 0;
};

}  // namespace braid::cli
