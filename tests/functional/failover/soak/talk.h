// All that one connection of the soak carries, and one end of it.
#pragma once

#include <deque>
#include <memory>
#include <string>

#include "cli/driver/comm.h"
#include "functional/failover/harness/wiring.h"

namespace braid::test {

/// Both ends derive it from the seed. A round is one receive, and a send for each of its buffers.
struct Script {
  explicit Script(uint64_t chosen);

  size_t size_of(uint64_t message) const;
  std::string text() const;

  uint64_t seed;
  Side sender;
  int device;
  size_t group;     ///< Buffers in a round.
  size_t capacity;  ///< Of each buffer.
  uint64_t rounds;
  uint64_t depth;                ///< Rounds that are open at once.
  std::optional<Side> quitter;   ///< This end aborts,
  uint64_t rounds_before_abort;  ///< with later rounds open.
};

/// Checks every byte that it receives, and those around it. Destroying it with requests open is an abort.
class Talk {
 public:
  Talk(const Script& script, std::unique_ptr<cli::Comm> comm, bool sends);

  /// Returns the plugin's result. No step may follow an error.
  int step();
  uint64_t rounds_done() const { return messages_ / script_.group; }
  uint64_t messages() const { return messages_; }
  uint64_t bytes() const { return bytes_; }

 private:
  /// The tags of a round are sent in an order that rotates.
  int tag_of(uint64_t message) const;
  /// The message's buffer, with a margin on each side.
  cli::Bytes slot(uint64_t message) const;
  cli::Part part(uint64_t message, size_t size) const;
  int post_send(void** request);
  int post_receive(void** request);
  void finish(int size);

  Script script_;
  bool sends_;
  std::unique_ptr<cli::Comm> comm_;
  cli::Buffer ring_;
  std::deque<void*> requests_;
  uint64_t prepared_ = 0;
  uint64_t posted_ = 0;
  uint64_t messages_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace braid::test
