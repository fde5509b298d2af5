#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/descriptor.h"
#include "stats/trace.h"

namespace braid::stats {

struct TracePlace {
  std::string folder;  ///< Empty for no trace.
  uint64_t bytes = 0;  ///< The most for each file.

  /// Makes the folder if need be. Throws, naming the setting, if no trace can be written there.
  void prepare();
};

/// Keeps one station's latest events in a file. It has a thread of its own, because a file system may block for long.
class TraceWriter {
 public:
  TraceWriter(const TracePlace& place, const Origin& origin);
  ~TraceWriter();

  TraceQueue& queue() { return queue_; }
  /// Writes what is queued. Does nothing in a forked child.
  void flush();

 private:
  void run();
  void drain();
  bool write(const void* data, size_t size, uint64_t offset);

  TraceHeader header_;
  TraceQueue queue_;
  std::string path_;
  Descriptor file_;
  std::mutex mutex_;
  std::condition_variable stopped_;
  bool stopping_ = false;
  bool failed_ = false;
  std::thread thread_;
};

}  // namespace braid::stats
