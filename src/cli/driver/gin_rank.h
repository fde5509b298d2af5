// Owners for what a one-sided table hands out. An error or a breach of the contract fails the process.
#pragma once

#include <deque>

#include "cli/driver/channel.h"
#include "cli/driver/gin.h"

namespace braid::cli {

/// A rank of a group of two, or without a channel, of one.
class GinRank {
 public:
  /// The table has had its `init`. The other end of the channel does the same with the other number.
  GinRank(Gin& table, int device, const Channel* channel, uint32_t number);
  ~GinRank();
  GinRank(const GinRank&) = delete;
  GinRank& operator=(const GinRank&) = delete;

  /// These first wait for room, if NCCL would have to.
  void put(const Transfer& transfer) { post("iput", &Gin::put, transfer); }
  void get(const Transfer& transfer) { post("iget", &Gin::get, transfer); }
  void flush(uint32_t to, void* window);
  /// Makes progress, and tests the oldest requests.
  void poll();
  /// Polls until all requests are done.
  void finish();

  Gin& gin;
  const uint32_t self;
  const uint32_t peer;
  size_t depth = 0;  ///< How many requests may be open.

 private:
  void post(const char* name, int (Gin::*function)(const Transfer&, void**), const Transfer& transfer);

  std::deque<void*> open_;
};

class GinWindow {
 public:
  GinWindow(const GinRank& rank, Bytes bytes, int type = BRAID_NCCL_PTR_HOST, uint64_t flags = 0);
  ~GinWindow();
  GinWindow(const GinWindow&) = delete;
  GinWindow& operator=(const GinWindow&) = delete;

  Spot at(uint64_t offset) const { return {raw_, offset}; }

 private:
  Gin& gin_;
  void* raw_ = nullptr;
};

}  // namespace braid::cli
