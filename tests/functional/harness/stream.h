// A run of equal messages on one connection, with every byte checked.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "cli/driver/channel.h"

namespace braid::test {

/// This process's end of a connection, which closes with its last copy.
struct End {
  std::shared_ptr<cli::Comm> comm;
  bool sends = false;
};

/// The peer must do the same, with `sends` the other way round.
End connect(cli::Context& context, const cli::Channel& peer, bool sends, int device = 0);
/// The sending end comes first.
std::array<End, 2> connect_to_self(cli::Context& context);

/// Allocates nothing once it is made. Streams that run together need different sizes, which seed their patterns.
/// Destroying one does what NCCL does on abort, whatever is open: it deregisters, unmaps and closes.
class Stream {
 public:
  static constexpr uint64_t kEndless = UINT64_MAX;
  static constexpr size_t kDepth = 8;

  Stream(End end, size_t size, uint64_t messages = kEndless);

  /// Posts what it can and tests the oldest request. Returns whether it is finished.
  bool step();
  /// Posts a request that nothing will match, so that one is open however fast the others finish. No step may follow.
  void leave_request_open();
  /// The first step of an abort. Returns the memory, which the plugin may no longer touch. No step may follow.
  cli::Bytes deregister();
  /// Fills the ring with receives and watches them, until one has its start but not its end, or all have landed. It
  /// checks no bytes meanwhile: workers outrun a caller that does, which then only ever sees whole messages.
  bool catch_in_mid_write();
  uint64_t posted() const { return posted_; }
  uint64_t done() const { return done_; }
  /// The plugin's result, once it is not success.
  int error() const { return error_; }

  uint64_t limit;
  bool may_fail = false;  ///< Otherwise an error fails the test.

 private:
  cli::Bytes slot(uint64_t message) const;
  uint64_t seed(uint64_t message) const { return size_ << 32U ^ message; }
  bool succeeded(int result, const char* function);
  bool half_received(uint64_t message) const;
  bool post(int tag = 0);
  void post_all();
  /// Tests the oldest request that is open.
  void test();
  void reap();

  End end_;
  size_t size_;
  cli::Pages ring_;
  std::optional<cli::Registration> registration_{std::in_place, *end_.comm, ring_.bytes()};
  std::array<void*, kDepth> requests_{};
  uint64_t posted_ = 0;
  uint64_t landed_ = 0;  ///< Finished, but perhaps not yet checked.
  uint64_t done_ = 0;
  int error_ = 0;
};

template <class... Streams>
void finish(Streams&&... streams) {
  cli::poll_until("moving messages", [&] { return (static_cast<int>(streams.step()) & ...) != 0; });
}

}  // namespace braid::test
