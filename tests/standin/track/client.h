// A process's end of the track.
#pragma once

#include <mutex>

#include "standin/track/shared.h"

namespace braid::standin::track {

/// The value of TRACK. Empty without one.
const std::string& folder();
Shared& shared();
/// The value of RANK, or 0.
uint32_t own_host();

[[noreturn]] void fatal(const std::string& what);

class Client {
 public:
  /// The child of a fork gets its own.
  static Client& of_this_process();

  /// `fill` writes the command in its place. Returns how many commands there have been.
  template <class Fill>
  uint64_t post(Command::Kind kind, uint32_t subject, Fill fill) {
    const std::lock_guard lock(lock_);
    if (commands_.added() == room_until_) room_until_ = await(room_until_ - kMostCommands + 1) + kMostCommands;
    Command& command = commands_.back();
    command.kind = kind;
    command.subject = subject;
    fill(command);
    commands_.add();
    return commands_.added();
  }

  /// Waits until that many commands have been obeyed. Returns how many have.
  uint64_t await(uint64_t count) const;

 private:
  Client();

  SpinLock lock_;
  Commands& commands_;
  uint64_t room_until_;  ///< It spares a post the look at the track's end of the ring.
};

/// Returns the number of a new completion queue, or nothing.
std::optional<uint32_t> claim_completions(uint32_t size);

}  // namespace braid::standin::track
