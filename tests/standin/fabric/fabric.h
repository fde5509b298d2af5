// A fabric that does the worst that core/backend.h allows, and throws a Violation when its user breaks that contract.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/backend.h"
#include "standin/fabric/cuts.h"
#include "standin/fabric/dice.h"
#include "standin/fabric/loans.h"

namespace braid::sim {

/// Chances are percentages, for each try. The defaults make a prompt and faithful fabric.
struct Hazards {
  size_t refuse_post = 0;
  size_t read_chunk = 100;
  size_t write_chunk = 100;
  size_t move_frame = 100;
  size_t report_sent = 100;
  size_t report_arrival = 100;
  size_t report_frame = 100;
  size_t report_error = 100;
  size_t swallow = 0;                     ///< That a fence discards a completion.
  size_t notice_closed = 100;             ///< That a path will report the loss of its other end, and not just stall.
  size_t piece_bytes = kMaxMessageBytes;  ///< The most of a chunk that is read or written at once.
  size_t depth = 64;                      ///< Posts that a path holds.
  size_t refuse_open = 0;                 ///< That opening a path for chunks throws.
  size_t hollow_chunks = 0;               ///< So many are acknowledged but not stored, by a NIC that then fails.
  size_t become_ready = 0;                ///< After connect. With 0, a path is ready from the start.
};

/// What has happened, so that a test can tell that it met the case that it is about.
struct Tally {
  size_t chunks = 0;
  size_t frames = 0;
  size_t paths = 0;
  size_t fences = 0;
  size_t swallowed_arrivals = 0;
  size_t bytes_read = 0;  ///< Of chunks, like bytes_written.
  size_t bytes_written = 0;
};

class Fabric {
 public:
  struct SimNic {
    Nic nic;
    size_t pace = 100;  ///< The chance that a transfer through it moves.
    size_t chunks_sent = 0;
  };
  /// Which ends are told of a fault.
  enum class Told { this_end, other_end, both };

  Fabric(Dice& dice, const Cuts& cuts) : dice_(dice), cuts_(cuts) {}

  /// Transports are numbered in the order opened.
  std::unique_ptr<Transport> open_transport(const std::vector<Nic>& nics, Mover mover);
  SimNic& nic(size_t port, size_t index) { return sites_[port].nics[index]; }
  /// Gives every transfer a chance to move.
  void step();
  bool idle() const;
  /// Fails a random path with this role, if there is one. Unless it `stops`, it goes on moving bytes until fenced.
  void break_path(Path::Role role, Told told, bool stops);
  /// Stops every path with this role for good and tells nobody, as a firewall that has forgotten them does.
  void forget_paths(Path::Role role);
  /// Drops the frames that have left but not arrived and tells nobody, as a provider that reconnects by itself does.
  size_t lose_frames();
  size_t open_paths() const;

  /// Set it to false to see what a fence is for: bytes on their way then land after it.
  bool fences_hold = true;
  /// For one-sided transfers, which may touch any registered memory at any time.
  bool lends_regions = false;
  /// Called wherever a real transport may block, and so lets data calls run.
  std::function<void()> meanwhile = [] {};
  Hazards hazards;
  Tally tally;
  Loans sources;
  Loans destinations;

 private:
  class SimPath;
  class SimTransport;
  class SimRegion;
  struct End;

  struct Transfer {
    Bytes source;
    Chunk chunk{};                ///< Of a frame, only the cookie.
    size_t digest = 0;            ///< Of a frame, as posted.
    std::vector<std::byte> wire;  ///< What has been read. It can land after the sender is gone.
    std::optional<std::span<std::byte>> destination;
    size_t written = 0;
    bool left = false;  ///< A frame has been read.
  };

  struct Event {
    enum class Kind { chunk_sent, frame_sent, written, received, frame, error };
    Kind kind;
    End* end;
    uint32_t value = 0;  ///< The cookie or the immediate.
    size_t length = 0;
    std::vector<std::byte> frame;
  };

  struct Key {
    const Region* region;  ///< Null once destroyed.
    size_t nic;
  };

  /// What is behind a transport. It outlives the transport, as an End does its path.
  struct Site {
    Mover mover;
    std::vector<SimNic> nics;
    std::vector<Event> events;
    std::map<uint64_t, Key> keys;
    bool polling = false;
  };

  struct End {
    Site* site;
    size_t nic;
    Path::Role role;
    PathEvents* events;  ///< Null once the path is destroyed.
    bool notices_closed;
    End* peer = nullptr;
    bool routed = true;  ///< Some way leads to its peer.
    bool ready = true;
    bool fenced = false;
    bool empty = false;
    bool stopped = false;
    bool doubtful = false;
    uint64_t moved = 0;
    std::vector<Transfer> transfers;
    std::vector<Chunk> receives;
  };

  static void report(End& end, Event::Kind kind, uint32_t value = 0, size_t length = 0);
  bool passes(const End& from, const End& to) const;
  /// Whether it is an acknowledgement that is stuck behind a cut.
  bool held_back(const Event& event) const;
  bool fits(const End& from, size_t bytes) const;
  bool can_move(const End& end);
  void move_frames(End& end);
  /// Returns whether the chunk has landed.
  bool move_chunk(End& end, Transfer& transfer);
  static std::optional<std::span<std::byte>> find_destination(End& to, const Transfer& transfer);
  size_t piece(size_t left);

  Dice& dice_;
  const Cuts& cuts_;
  std::deque<Site> sites_;
  std::deque<End> ends_;
  std::vector<End*> live_;  ///< Not fenced, or with bytes still on the wire.
  uint64_t last_key_ = 0;
};

/// Tells whether a frame changed between its post and its completion.
size_t digest_of(Bytes bytes);

}  // namespace braid::sim
