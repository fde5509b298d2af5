// One end of a stand-in connection. It has no thread, so bytes move only during calls.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <vector>

namespace standin {

constexpr int kMaxRecvs = 8;

class Stream;

struct Piece {
  char* data = nullptr;
  size_t room = 0;
  int tag = 0;
  size_t size = 0;
  bool filled = false;
};

struct Request {
  Stream* stream = nullptr;
  std::vector<Piece> pieces;
  bool done = false;
};

class Stream {
 public:
  Stream(int socket, bool sends) : socket_(socket), sends_(sends) {}
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  /// These return a braid_nccl_result.
  int post(std::vector<Piece> pieces, void** request);
  int test(Request* request, int* done, int* sizes);

  /// Makes every later transfer fail.
  void cut() const;

  std::atomic<int> registrations{0};

 private:
  struct Header {
    uint64_t size;
    int64_t tag;
  };

  size_t capacity() const;
  void progress();
  bool advance(Request& request);
  Piece* match(Request& request);
  void seed_receive_defects(Piece& piece);
  /// Moves bytes `start` to `start + size` of the current message, and returns whether all have moved.
  bool move(void* data, size_t start, size_t size);

  int socket_;
  bool sends_;
  int error_ = 0;
  std::list<Request> requests_;
  std::deque<Request*> open_;
  Header header_{};
  size_t moved_ = 0;
  uint64_t messages_ = 0;
};

}  // namespace standin
