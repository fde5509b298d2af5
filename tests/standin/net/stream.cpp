#include "stream.h"

#include <braid/nccl_net.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <thread>

#include "defect.h"

namespace standin {
namespace {

/// State that only defects use.
bool ever_tested = false;
char* last_filled = nullptr;
Stream* lagging = nullptr;

}  // namespace

Stream::~Stream() {
  if (defect("close_drains")) progress();
  if (defect("close_waits_for_peer") && !open_.empty()) std::this_thread::sleep_for(std::chrono::hours(1));
  if (!defect("leaks_descriptor")) close(socket_);
}

void Stream::cut() const { shutdown(socket_, SHUT_RDWR); }

size_t Stream::capacity() const {
  if (defect("few_requests")) return 7;
  if (defect("refusal_needs_test") && sends_ && !ever_tested) return 0;
  return size_t{BRAID_NET_MAX_REQUESTS} * (sends_ ? kMaxRecvs : 1);
}

int Stream::post(std::vector<Piece> pieces, void** request) {
  if (sends_ && defect("crashes")) std::raise(SIGABRT);
  if (sends_ && defect("exits")) _exit(0);
  if (sends_ && defect("writes_before_irecv") && last_filled) *last_filled = 0;
  if (requests_.size() < capacity()) {
    Request* added = &requests_.emplace_back(Request{this, std::move(pieces)});
    if (defect("newest_receive_first") && !sends_ && moved_ == 0) {
      open_.push_front(added);
    } else {
      open_.push_back(added);
    }
    *request = added;
  } else if (!defect("keeps_stale_request")) {
    *request = nullptr;
  }
  if (sends_) progress();
  return error_;
}

int Stream::test(Request* request, int* done, int* sizes) {
  ever_tested = true;
  progress();
  const bool early = sends_ && defect("send_done_early");
  if (early) lagging = this;
  if (lagging) lagging->progress();
  *done = (request->done || early) && !defect("hangs");
  if (!*done) return error_;
  if (!sizes && defect("needs_sizes")) std::raise(SIGABRT);
  if (sizes) {
    if (defect("writes_extra_sizes") && !sends_) std::fill_n(sizes, kMaxRecvs, 0);
    for (const Piece& piece : request->pieces) {
      *sizes++ = static_cast<int>(sends_ || defect("reports_posted_size") ? piece.room : piece.size);
    }
  }
  if (request->done) requests_.remove_if([&](const Request& held) { return &held == request; });
  return BRAID_NCCL_SUCCESS;
}

void Stream::progress() {
  while (!error_ && !open_.empty() && advance(*open_.front())) {
    std::vector<Piece>& pieces = open_.front()->pieces;
    if (std::all_of(pieces.begin(), pieces.end(), [](const Piece& piece) { return piece.filled; })) {
      open_.front()->done = true;
      open_.pop_front();
    }
  }
}

bool Stream::advance(Request& request) {
  if (sends_) header_ = {request.pieces[0].room, request.pieces[0].tag};
  if (sends_ && defect("size_has_28_bits")) header_.size &= (1U << 28U) - 1;
  if (!move(&header_, 0, sizeof header_)) return false;
  Piece* piece = match(request);
  if (!piece || !move(piece->data, sizeof header_, header_.size)) return false;
  piece->size = header_.size;
  piece->filled = true;
  moved_ = 0;
  if (!sends_) seed_receive_defects(*piece);
  return true;
}

Piece* Stream::match(Request& request) {
  for (Piece& piece : request.pieces) {
    if (piece.filled || (piece.tag != header_.tag && !defect("ignores_tags"))) continue;
    if (header_.size <= piece.room || defect("overflows_receive")) return &piece;
  }
  error_ = BRAID_NCCL_INVALID_USAGE;
  return nullptr;
}

void Stream::seed_receive_defects(Piece& piece) {
  ++messages_;
  if (piece.size == 0) return;
  last_filled = piece.data;
  // Past the first messages, so that only the timed part of a benchmark meets them.
  const bool late = messages_ > 520;
  if (defect("wrong_byte") || (late && defect("late_wrong_byte"))) piece.data[piece.size / 2] = '\xEE';
  if (messages_ == 530 && defect("one_wrong_tail")) piece.data[piece.size - 1] ^= 1;
  if (defect("pads_to_words") && piece.size % 8 != 0) piece.data[piece.size] = 0;
}

bool Stream::move(void* data, size_t start, size_t size) {
  while (moved_ < start + size) {
    char* from = static_cast<char*>(data) + (moved_ - start);
    const size_t left = start + size - moved_;
    const ssize_t count = sends_ ? send(socket_, from, left, MSG_DONTWAIT | (defect("sigpipe") ? 0 : MSG_NOSIGNAL))
                                 : recv(socket_, from, left, MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN)) error_ = BRAID_NCCL_REMOTE_ERROR;
    if (count <= 0) return false;
    moved_ += count;
  }
  return true;
}

}  // namespace standin
