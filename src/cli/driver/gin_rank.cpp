#include "cli/driver/gin_rank.h"

#include <bit>

#include "cli/driver/outcome.h"

namespace braid::cli {

GinRank::GinRank(Gin& table, int device, const Channel* channel, uint32_t number)
    : gin(table), self(number), peer(1 - number) {
  note_step("joining a one-sided group");
  Properties properties{};
  require_success(gin.get_properties(device, &properties), "getProperties");
  depth = static_cast<size_t>(properties.max_recvs) * BRAID_NET_MAX_REQUESTS;
  require(std::has_single_bit(depth), "maxRecvs is {}; NCCL's proxy needs a power of two", properties.max_recvs);

  std::array<Handle, 2> handles{};
  require_success(gin.listen(device, handles[self].data()), "listen");
  if (channel != nullptr) handles[peer] = channel->swap(handles[self]);
  std::array<void*, 2> pointers{handles[0].data(), handles[1].data()};
  require_success(gin.connect(std::span(pointers).first(channel != nullptr ? 2 : 1), static_cast<int>(self)),
                  "connect");
}

GinRank::~GinRank() {
  note_step("closing a one-sided group");
  require_success(gin.close(), "closeColl");
}

void GinRank::post(const char* name, int (Gin::*function)(const Transfer&, void**), const Transfer& transfer) {
  while (open_.size() >= depth) poll();
  void* request = nullptr;
  require_success((gin.*function)(transfer, &request), name);
  require(request != nullptr, "{} gave no request with {} open, but NCCL never asks again", name, open_.size());
  open_.push_back(request);
}

void GinRank::flush(uint32_t to, void* window) {
  while (open_.size() >= depth) poll();
  void* request = nullptr;
  require_success(gin.flush(to, window, &request), "iflush");
  if (request != nullptr) open_.push_back(request);
}

void GinRank::poll() {
  require_success(gin.progress(), "ginProgress");
  while (!open_.empty()) {
    int done = 0;
    require_success(gin.test(open_.front(), &done), "test");
    if (done == 0) return;
    open_.pop_front();
    note_progress();
  }
}

void GinRank::finish() {
  poll_until("waiting for one-sided requests", [&] {
    poll();
    return open_.empty();
  });
  require(!gin.reports_error(), "queryLastError reports a failure, though every request succeeded");
}

GinWindow::GinWindow(const GinRank& rank, Bytes bytes, int type, uint64_t flags) : gin_(rank.gin) {
  note_step("registering a window");
  require_success(gin_.reg_mr_sym(bytes.data(), bytes.size(), type, flags, &raw_), "regMrSym");
  require(raw_ != nullptr, "regMrSym succeeded, but gave no handle");
}

GinWindow::~GinWindow() {
  note_step("deregistering a window");
  require_success(gin_.dereg_mr_sym(raw_), "deregMrSym");
}

}  // namespace braid::cli
