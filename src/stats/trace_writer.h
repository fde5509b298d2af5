#pragma once

#include <thread>

#include "stats/trace.h"

namespace braid::stats {

struct TracePlace {
  std::string folder;  ///< Empty for no trace.
  uint64_t bytes = 0;  ///< The most for each file.

  /// Makes the folder if need be. Throws, naming the setting, if no trace can be written there.
  void prepare();
};

/// Keeps one station's latest events in a file. A file system may block for ever, so only a thread of its own touches
/// the file, and nobody waits long for that thread.
class TraceWriter {
 public:
  TraceWriter(const TracePlace& place, const Origin& origin);
  ~TraceWriter();
  TraceWriter(const TraceWriter&) = delete;
  TraceWriter& operator=(const TraceWriter&) = delete;

  TraceQueue& queue();
  /// Waits until what is queued has been written. Does nothing in a forked child.
  void flush();

 private:
  class Work;

  std::shared_ptr<Work> work_;
  std::thread thread_;
};

}  // namespace braid::stats
