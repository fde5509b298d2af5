#include "core/session/connection.h"

namespace braid {

std::string Connection::name() const {
  const std::string here = local_.identity().name();
  return sends() ? here + " -> " + remote_.name() : remote_.name() + " -> " + here;
}

void Connection::fail(const Error& error) {
  if (!failure_) failure_ = error;
  remote_.arm();
}

void Connection::fail_on_suspicion(const Error& error) {
  if (!failure_) suspected_until_ = local_.now() + local_.config().drain_time;
  fail(error);
}

void Connection::raise_failure() {
  if (!failure_ || (suspected_until_ && local_.now() < *suspected_until_)) return;
  if (std::exchange(raised_, true)) throw Error(failure_->fault(), "");
  trace_failure();
  remote_.arm();
  throw Error(*failure_);
}

stats::Cause Connection::cause() const {
  if (peer_close_) return stats::Cause::closed;
  return remote_.failure() && remote_.failure()->fault() == Fault::remote ? stats::Cause::gone : stats::Cause::none;
}

void Connection::trace_failure() const {
  using enum stats::TraceEvent::Kind;
  remote_.trace({.kind = failed() ? request_failed : request_abandoned, .state = static_cast<uint8_t>(cause())});
}

void Connection::fail_oversize(size_t size, size_t capacity, int tag) {
  fail(Error(Fault::usage,
             "{}: a send of {} bytes with tag {} met a receive of {}; check that all ranks call the same collective "
             "with the same count and NCCL settings",
             name(), size, tag, capacity));
}

void Connection::reject_buffer(const void* data, size_t size) const {
  throw Error(Fault::argument, "{}: {} bytes at {} lie outside their registration; pass the handle that regMr gave",
              name(), size, data);
}

void Connection::trace_message(stats::TraceEvent::Kind kind, const Request& request, size_t bytes, int tag) const {
  remote_.trace({.began_ns = request.posted.time_since_epoch().count(),
                 .bytes = static_cast<uint32_t>(bytes),
                 .tag = tag,
                 .connection = static_cast<uint16_t>(id_ % kMaxConnections),
                 .kind = kind});
}

void Connection::on_close(const message::Close& close) {
  close_sent_ = true;
  if (std::exchange(suspected_until_, {}) && !close.cause.empty()) failure_ = Error(Fault::remote, "{}", close.cause);
  if (accepted())
    peer_close_ = close;
  else
    fail(Error(Fault::remote, "{}: the connection was refused: {}", name(), close.cause));
}

void Connection::release(const Region& region) {
  if (uses(region)) {
    count_abort();
    fail(Error(Fault::usage, "{}: {} aborted with requests open; see its log", name(), local_.identity().host));
    send_close();
    abandon();
  }
  // NCCL frees no buffer whose deregMr has failed.
  if (may_be_written())
    throw Error(Fault::system,
                "{}: the NIC has not ended a receive, and may yet write to its buffer; check the link, and restart the "
                "process rather than use that memory again",
                name());
}

void Connection::count_abort() const {
  if (!raised_ && !oldest_request()) return;
  ++local_.aborts;
  if (!raised_) trace_failure();
}

void Connection::close() {
  count_abort();
  send_close();
  abandon();
}

void Connection::send_close() {
  if (!accepted() || std::exchange(close_sent_, true)) return;
  // Closing must go on. The other end learns of it when the control link ends.
  despite_no_memory([&] {
    message::Close close{.connection = remote_id(),
                         .cause = failed() ? failure_->what() : "",
                         .frames = notes_.end(),
                         .received = notes_.received()};
    describe_end(close);
    channel_.send(close);
  });
}

void Connection::on_peer_closed(const Error& error) {
  if (peer_close_ && !failed()) finish_by(*peer_close_);
  fail(error);
}

bool Connection::tick() {
  if (!failed() && peer_close_ && !awaits_last_frames()) {
    if (!drained_by_) drained_by_ = local_.now() + local_.config().drain_time;
    if (local_.now() < *drained_by_ || awaits_paths()) return true;
    finish_by(*peer_close_);
    fail(peer_close_->cause.empty()
             ? Error(Fault::remote, "{}: {} has closed the connection; see its log", name(), remote_.name())
             : Error(Fault::remote, "{}", peer_close_->cause));
  }
  if (failed()) send_close();
  return false;
}

std::optional<Pending> Connections::oldest_request() const {
  std::optional<Pending> oldest;
  for (const auto& [id, connection] : all_) {
    const auto request = connection->busy() && !connection->failed() ? connection->oldest_request() : std::nullopt;
    if (request && (!oldest || request->posted < oldest->posted)) oldest = request;
  }
  return oldest;
}

}  // namespace braid
