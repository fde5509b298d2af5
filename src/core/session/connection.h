#pragma once

#include <map>
#include <optional>
#include <type_traits>

#include "core/remote.h"
#include "core/session/control_channel.h"
#include "core/transfer/note_stream.h"

namespace braid {

class Connection;
class Sender;

/// What NCCL holds between a post and the `test` that reports it done.
struct Request {
  Connection* connection = nullptr;
  Time posted{};
};

/// A request that is not done. For a receive, its first buffer that is open.
struct Pending {
  const Connection* connection;
  Time posted;
  size_t bytes;
  int tag;
};

/// What the two ends of a connection have in common: their names for each other, and how they end.
class Connection : public Listed<> {
 public:
  /// The outcome of one step of the work that a connection owes. After `idle`, none is left.
  enum class Step { idle, advanced, blocked };

  /// What a connection uses of its peer.
  struct Parts {
    Remote& remote;
    ControlChannel& channel;
    NoteStream& notes;
    WorkList<Connection>& working;
  };

  virtual ~Connection() = default;

  Local& local() const { return local_; }
  Remote& remote() const { return remote_; }
  ConnectionId id() const { return id_; }
  ConnectionId remote_id() const { return *remote_id_; }
  bool accepted() const { return remote_id_.has_value(); }
  void set_remote_id(ConnectionId id) { remote_id_ = id; }
  /// "sender -> receiver".
  std::string name() const;

  /// The communicator that it belongs to, where several share a context.
  const void* owner = nullptr;
  uint64_t polls_seen = 0;  ///< How often its context had been polled at its last call.

  virtual bool sends() const = 0;
  /// If the request is done, reports its sizes, frees it and returns true.
  virtual bool finish(Request& request, int* sizes) = 0;
  virtual Step step() = 0;
  /// Whether a request is open.
  virtual bool busy() const = 0;
  virtual std::optional<Pending> oldest_request() const = 0;
  /// Returns false for a note that makes no sense.
  virtual bool on_note(NoteKind kind, Bytes note) = 0;
  virtual void on_close(const message::Close& close);
  /// Whether immediates that name it may still come after it is closed.
  virtual bool expects_late_writes() const { return false; }

  /// Ends all access to a region. If an open request uses it, the connection fails.
  void release(const Region& region);
  /// Ends all access to memory, and tells the other end.
  void close();
  /// Whether the other end has closed, and frames that it sent before are still to come.
  bool awaits_last_frames() const { return peer_close_ && notes_.received() < peer_close_->frames; }
  /// Returns whether it needs further ticks to end.
  bool tick();
  /// The peer's paths are closed for good.
  void on_peer_closed(const Error& error);

  /// Requests that are not done by now never will be.
  void fail(const Error& error);
  bool failed() const { return failure_.has_value(); }
  const std::optional<Error>& failure() const { return failure_; }
  /// Whether its failure has cost the job a request, and what the peer had to do with it.
  bool has_lost_requests() const { return failed() && (raised_ || oldest_request()); }
  stats::Cause cause() const;
  /// Throws the failure, if there is one. Only the first throw has a message, so that it is logged once.
  void raise_failure();
  /// The same, unless this request can still finish.
  void raise_failure(const Request& request) {
    if (failed() && !needs_only_flush(request)) raise_failure();
  }

 protected:
  Connection(const Parts& parts, ConnectionId id)
      : local_(parts.remote.local()),
        remote_(parts.remote),
        notes_(parts.notes),
        channel_(parts.channel),
        working_(parts.working),
        id_(id) {}

  /// Whether an open request uses the region.
  virtual bool uses(const Region& region) const = 0;
  /// Fences the paths that could touch the memory of open requests.
  virtual void abandon() = 0;
  /// Whether a request waits for nothing of the other end's, so that it outlives the connection.
  virtual bool needs_only_flush(const Request& /*request*/) const { return false; }
  /// Whether nothing can keep the NIC from writing to its buffers.
  virtual bool may_be_written() const { return false; }
  /// Adds what the other end needs to finish its requests without this one.
  virtual void describe_end(message::Close& close) const = 0;
  /// Finishes the requests that the other end's Close shows to be complete. Nothing more will come.
  virtual void finish_by(const message::Close& /*close*/) {}
  /// Whether a request that the other end has completed still waits for a local completion, or for a fence.
  virtual bool awaits_paths() const { return false; }

  /// Has `step` called until it is idle.
  void wake() {
    working_.add(*this);
    remote_.wake();
  }
  /// Whether nothing new may be started.
  bool halted() const { return failed() || peer_close_.has_value(); }
  /// Fails now, but raises it only after the drain time. A Close that reports an abort may yet replace the cause.
  void fail_on_suspicion(const Error& error);
  void fail_oversize(size_t size, size_t capacity, int tag);
  /// Throws unless the region holds the bytes.
  void check_buffer(const void* data, size_t size, const Region* region) const {
    const auto offset = [&] {
      return reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(region->memory.data());
    };
    if (size > 0 && (region == nullptr || size > region->memory.size() || offset() > region->memory.size() - size))
      reject_buffer(data, size);
  }
  void trace_message(stats::TraceEvent::Kind kind, const Request& request, size_t bytes, int tag) const;

  Local& local_;
  Remote& remote_;
  NoteStream& notes_;

 private:
  [[noreturn]] void reject_buffer(const void* data, size_t size) const;
  void send_close();
  void count_abort() const;
  void trace_failure() const;

  ControlChannel& channel_;
  WorkList<Connection>& working_;
  ConnectionId id_;
  std::optional<ConnectionId> remote_id_;
  std::optional<Error> failure_;
  std::optional<Time> suspected_until_;
  bool raised_ = false;
  bool close_sent_ = false;
  std::optional<message::Close> peer_close_;
  std::optional<Time> drained_by_;
};

/// The connections to and from one peer. `End` is Sender, Receiver, or Connection for both.
class Connections {
 public:
  bool empty() const { return all_.empty(); }
  size_t size() const { return all_.size(); }
  void add(Connection& connection) { all_.emplace(connection.id(), &connection); }
  void remove(const Connection& connection) { all_.erase(connection.id()); }

  template <class End>
  End* find(ConnectionId id) const {
    const auto found = all_.find(id);
    return found != all_.end() && is<End>(*found->second) ? static_cast<End*>(found->second) : nullptr;
  }
  template <class End, class Visitor>
  void for_each(Visitor visit) const {
    for (const auto& [id, connection] : all_)
      if (is<End>(*connection)) visit(static_cast<End&>(*connection));
  }
  /// The oldest open request among the connections that have not failed.
  std::optional<Pending> oldest_request() const;

 private:
  template <class End>
  static bool is(const Connection& connection) {
    return std::is_same_v<End, Connection> || connection.sends() == std::is_same_v<End, Sender>;
  }

  std::map<ConnectionId, Connection*> all_;
};

}  // namespace braid
