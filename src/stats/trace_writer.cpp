#include "stats/trace_writer.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/thread.h"

namespace braid::stats {
namespace {

constexpr Duration kWritePeriod = std::chrono::milliseconds(10);

[[noreturn]] void refuse(const std::string& folder, const std::string& cause) {
  throw Error(Fault::usage, "BRAID_TRACE={}: {}; name a folder that this user can write to", folder, cause);
}

}  // namespace

void TracePlace::prepare() {
  if (folder.empty()) return;
  std::error_code error;
  // The job may change its working folder before its next communicator.
  const std::filesystem::path whole = std::filesystem::absolute(folder, error);
  if (!error) std::filesystem::create_directories(whole, error);
  if (error) refuse(folder, error.message());
  if (::access(whole.c_str(), W_OK | X_OK) < 0) refuse(folder, describe_errno(errno));
  folder = whole;
  // Passing it would end the process with a signal.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes)
    throw Error(Fault::usage, "BRAID_TRACE_SIZE is {} bytes, but files may have {}; lower it, or raise `ulimit -f`",
                bytes, limit.rlim_cur);
}

TraceWriter::TraceWriter(const TracePlace& place, const Origin& origin)
    : header_{
          .origin = origin,
          .epoch_ns = (std::chrono::system_clock::now().time_since_epoch() - read_clock().time_since_epoch()).count(),
          .capacity = (place.bytes - sizeof(TraceHeader)) / sizeof(TraceEvent)} {
  std::string host = origin.who.host.text();
  std::ranges::replace(host, '/', '_');
  path_ = formatted("{}/{}-{}-XXXXXX{}", place.folder, host, origin.who.pid, kTraceSuffix);
  file_ = Descriptor(::mkostemps(path_.data(), kTraceSuffix.size(), O_CLOEXEC));
  if (file_.get() < 0) refuse(place.folder, describe_errno(errno));
  write(&header_, sizeof header_, 0);
  thread_ = start_thread("braid-trace", [this] { run(); });
}

TraceWriter::~TraceWriter() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stopped_.notify_one();
  thread_.join();
}

void TraceWriter::flush() {
  if (::getpid() != header_.origin.who.pid) return;
  const std::lock_guard lock(mutex_);
  drain();
}

void TraceWriter::run() {
  std::unique_lock lock(mutex_);
  for (bool last = false; !last; drain()) last = stopped_.wait_for(lock, kWritePeriod, [&] { return stopping_; });
}

// It takes at most one queue's worth, so that a busy job cannot keep it from ending.
void TraceWriter::drain() {
  const uint64_t before = header_.written;
  while (!failed_ && header_.written - before < TraceQueue::kCapacity) {
    const uint64_t place = header_.written % header_.capacity;
    std::span<const TraceEvent> events = queue_.front();
    events = events.first(std::min(events.size(), header_.capacity - place));
    if (events.empty() || !write(events.data(), events.size_bytes(), sizeof header_ + place * sizeof(TraceEvent)))
      break;
    header_.written += events.size();
    queue_.pop(events.size());
  }
  header_.dropped = queue_.dropped();
  if (header_.written != before) write(&header_, sizeof header_, 0);
}

bool TraceWriter::write(const void* data, size_t size, uint64_t offset) {
  const ssize_t written = ::pwrite(file_.get(), data, size, static_cast<off_t>(offset));
  if (written == static_cast<ssize_t>(size)) return true;
  const int cause = written < 0 ? errno : ENOSPC;
  if (!std::exchange(failed_, true))
    log::warn("cannot write {}: {}; the job goes on, and this trace ends here", path_, describe_errno(cause));
  return false;
}

}  // namespace braid::stats
