#include "stats/trace_writer.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <condition_variable>
#include <filesystem>
#include <mutex>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/log.h"
#include "base/thread.h"

namespace braid::stats {
namespace {

constexpr Duration kWritePeriod = std::chrono::milliseconds(10);
constexpr Duration kLongestWait = std::chrono::seconds(3);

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

/// What the thread keeps alive, should it be left behind.
class TraceWriter::Work {
 public:
  Work(const TracePlace& place, const Origin& origin)
      : header_{.origin = origin,
                .epoch_ns =
                    (std::chrono::system_clock::now().time_since_epoch() - read_clock().time_since_epoch()).count(),
                .capacity = (place.bytes - sizeof(TraceHeader)) / sizeof(TraceEvent)},
        folder_(place.folder) {}

  void run() {
    despite_no_memory([&] { open(); });
    std::unique_lock lock(mutex_);
    for (bool last = false; !last;) {
      changed_.wait_for(lock, kWritePeriod, [&] { return asked_ > served_; });
      const uint64_t asked = asked_;
      last = stopping_;
      lock.unlock();
      drain();
      lock.lock();
      served_ = asked;
      changed_.notify_all();
    }
  }

  /// Returns whether all was written in time.
  bool await(bool stop) {
    std::unique_lock lock(mutex_);
    stopping_ |= stop;
    const uint64_t ticket = ++asked_;
    changed_.notify_all();
    if (changed_.wait_for(lock, kLongestWait, [&] { return served_ >= ticket; })) return true;
    despite_no_memory([&] {
      log::warn("a trace in {} lacks its end, as the file system does not answer; set BRAID_TRACE to a local folder",
                folder_);
    });
    return false;
  }

  bool in_its_process() const { return ::getpid() == header_.origin.who.pid; }

  TraceQueue queue;

 private:
  void open() {
    std::string host = header_.origin.who.host.text();
    std::ranges::replace(host, '/', '_');
    std::string path = formatted("{}/{}-{}-XXXXXX{}", folder_, host, header_.origin.who.pid, kTraceSuffix);
    file_ = Descriptor(::mkostemps(path.data(), kTraceSuffix.size(), O_CLOEXEC));
    if (file_.get() < 0) complain(errno);
    write(&header_, sizeof header_, 0);
  }

  // It takes at most one queue's worth, so that a busy job cannot keep it from ending.
  void drain() {
    size_t taken = 0;
    while (taken < TraceQueue::kCapacity && !queue.front().empty()) {
      const uint64_t place = header_.written % header_.capacity;
      std::span<const TraceEvent> events = queue.front();
      events = events.first(std::min(events.size(), header_.capacity - place));
      const bool written = write(events.data(), events.size_bytes(), sizeof header_ + place * sizeof(TraceEvent));
      (written ? header_.written : lost_) += events.size();
      taken += events.size();
      queue.pop(events.size());
    }
    header_.dropped = queue.dropped() + lost_;
    if (taken > 0) write(&header_, sizeof header_, 0);
  }

  bool write(const void* data, size_t size, uint64_t offset) {
    const ssize_t written = ::pwrite(file_.get(), data, size, static_cast<off_t>(offset));
    if (written != static_cast<ssize_t>(size)) complain(written < 0 ? errno : ENOSPC);
    return written == static_cast<ssize_t>(size);
  }

  void complain(int cause) {
    if (std::exchange(complained_, true)) return;
    despite_no_memory([&] {
      log::warn("cannot write a trace in {}: {}; the job goes on, and its trace will lack events", folder_,
                describe_errno(cause));
    });
  }

  TraceHeader header_;
  std::string folder_;
  Descriptor file_;
  uint64_t lost_ = 0;
  bool complained_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t asked_ = 0;
  uint64_t served_ = 0;
  bool stopping_ = false;
};

TraceWriter::TraceWriter(const TracePlace& place, const Origin& origin)
    : work_(std::make_shared<Work>(place, origin)),
      thread_(start_thread("braid-trace", [work = work_] { work->run(); })) {}

TraceWriter::~TraceWriter() {
  if (work_->await(true)) {
    thread_.join();
    return;
  }
  // The thread may come back at any time, so its code must stay.
  if (Dl_info own; ::dladdr(&kWritePeriod, &own) != 0) ::dlopen(own.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
  thread_.detach();
}

TraceQueue& TraceWriter::queue() { return work_->queue; }

void TraceWriter::flush() {
  if (work_->in_its_process()) work_->await(false);
}

}  // namespace braid::stats
