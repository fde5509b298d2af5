#pragma once

#include <memory>

#include "core/control.h"
#include "core/note_stream.h"

namespace braid {

class Peer;

/// The path that carries a peer's note stream in both directions, and its replacement when it fails. Notes never share
/// a path with chunks, so a grant or a small message never waits behind bulk data.
class NotePath final : PathEvents {
 public:
  NotePath(Peer& peer, NoteStream& stream);

  /// Builds this end anew.
  void open() { open(epoch_ + 1); }
  void close();
  void on_offer(const message::NotePath& offer);
  void tick();
  /// Returns whether something is left to post.
  bool flush();
  /// Whether a frame has come over it.
  bool works() const { return heard_; }

 private:
  void open(Epoch epoch);
  bool leads() const;
  void on_sent(uint32_t cookie) override;
  void on_frame(Bytes frame) override;
  void on_error(const char* /*cause*/) override { failed_ = true; }

  Peer& peer_;
  NoteStream& stream_;
  Epoch epoch_;
  std::unique_ptr<Path> path_;
  bool connected_ = false;
  bool heard_ = false;
  bool failed_ = false;
};

}  // namespace braid
