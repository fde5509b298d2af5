#include "core/session/connection.h"

#include "core/session/peer.h"
#include "core/session/station.h"

namespace braid {
namespace {

// Apart, so that the check on the data path needs no stack frame.
[[noreturn, gnu::noinline]] void reject_buffer(const Connection& connection, const void* data, size_t size) {
  throw Error(Fault::argument, "{}: {} bytes at {} lie outside their registration; pass the handle that regMr gave",
              connection.name(), size, data);
}

}  // namespace

std::string Connection::name() const {
  const std::string here = peer_.station().identity().name();
  return sends() ? here + " -> " + peer_.name() : peer_.name() + " -> " + here;
}

void Connection::fail(const Error& error) {
  if (!failure_) failure_ = error;
}

void Connection::fail_on_suspicion(const Error& error) {
  if (!failure_) suspected_until_ = peer_.station().now() + peer_.station().tuning().drain_time;
  fail(error);
}

void Connection::raise_failure() {
  if (!failure_ || (suspected_until_ && peer_.station().now() < *suspected_until_)) return;
  if (std::exchange(raised_, true)) throw Error(failure_->fault(), "");
  throw Error(*failure_);
}

void Connection::fail_oversize(size_t size, size_t capacity, int tag) {
  fail(Error(Fault::usage,
             "{}: a send of {} bytes with tag {} met a receive of {}; check that all ranks call the same collective "
             "with the same count and NCCL settings",
             name(), size, tag, capacity));
}

void Connection::check_buffer(const void* data, size_t size, const Region* region) const {
  if (size == 0) return;
  const auto offset = [&] {
    return reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(region->memory.data());
  };
  if (region == nullptr || size > region->memory.size() || offset() > region->memory.size() - size)
    reject_buffer(*this, data, size);
}

void Connection::trace_message(stats::TraceEvent::Kind kind, const Request& request, size_t bytes, int tag) const {
  peer_.trace({.began_ns = request.posted.time_since_epoch().count(),
               .bytes = static_cast<uint32_t>(bytes),
               .tag = tag,
               .connection = static_cast<uint16_t>(id_ % kMaxConnections),
               .kind = kind});
}

void Connection::on_close(const message::Close& close) {
  farewell_sent_ = true;
  if (std::exchange(suspected_until_, {}) && !close.cause.empty()) failure_ = Error(Fault::remote, "{}", close.cause);
  if (accepted())
    farewell_ = close;
  else
    fail(Error(Fault::remote, "{}: the connection was refused: {}", name(), close.cause));
}

void Connection::release(const Region& region) {
  if (uses(region)) {
    note_abort();
    fail(
        Error(Fault::usage, "{}: {} aborted with requests open; see its log", name(), peer_.station().identity().host));
    say_farewell();
    abandon();
  }
  // NCCL frees no buffer whose deregMr has failed.
  if (may_be_written())
    throw Error(Fault::system,
                "{}: the NIC has not ended a receive, and may yet write to its buffer; check the link, and restart the "
                "process rather than use that memory again",
                name());
}

void Connection::note_abort() const {
  if (raised_ || oldest_request()) peer_.station().on_abort();
}

void Connection::close() {
  note_abort();
  say_farewell();
  abandon();
}

void Connection::say_farewell() {
  if (!accepted() || std::exchange(farewell_sent_, true)) return;
  // Closing must go on. The other end learns of it when the control link ends.
  despite_no_memory([&] {
    message::Close close{.connection = remote(),
                         .cause = failed() ? failure_->what() : "",
                         .frames = peer_.notes().end(),
                         .received = peer_.notes().received()};
    describe_end(close);
    peer_.send(close);
  });
}

void Connection::on_peer_closed(const Error& error) {
  if (farewell_ && !failed()) finish_by(*farewell_);
  fail(error);
}

void Connection::tick() {
  if (failed()) return say_farewell();
  if (!farewell_ || peer_.notes().received() < farewell_->frames) return;
  const Time now = peer_.station().now();
  if (!drained_by_) drained_by_ = now + peer_.station().tuning().drain_time;
  if (now < *drained_by_ || awaits_paths()) return;
  finish_by(*farewell_);
  fail(farewell_->cause.empty()
           ? Error(Fault::remote, "{}: {} has closed the connection; see its log", name(), peer_.name())
           : Error(Fault::remote, "{}", farewell_->cause));
}

}  // namespace braid
