#pragma once

#include <limits>

#include "ib/background_tasks.h"
#include "ib/buffer.h"
#include "ib/completions.h"
#include "ib/discovery.h"

namespace braid::ib {

/// What the paths of one transport have in common on one NIC.
struct NicResources {
  const BackendOptions& options;
  bool mrc;
  VerbsNic& nic;
  size_t index;  ///< The NIC's index in its transport.
  int traffic_class;
  QueueFactory& factory;
  BackgroundTasks& tasks;
  ProgressLock& lock;
  Completions completions{nic.adapter, factory, lock};
};

/// Payload memory, registered with each NIC of a transport that could take it.
struct VerbsRegion final : Region {
  ~VerbsRegion() override {
    for (std::atomic<uint32_t>* count : gaps) --*count;
  }
  std::array<std::shared_ptr<ibv_mr>, kMaxNics> registrations;
  /// Where each NIC flushes this memory, on a GPU that needs a page for that. The adapters own them.
  std::array<const FlushPage*, kMaxNics> flush_pages{};
  std::vector<std::atomic<uint32_t>*> gaps;  ///< The transport's count of missing regions, for each NIC that refused.
};

/// Moves `count` up to a later value, of which the wire holds only the low bits. An earlier one changes nothing.
template <class Wire>
void widen(uint64_t& count, Wire wire) {
  const auto ahead = static_cast<Wire>(wire - count);
  if (ahead <= std::numeric_limits<Wire>::max() / 2) count += ahead;
}

/// A queue pair's life: connecting off the caller's thread, errors and the fence.
class QueuePairPath : public Path, public Listed<> {
 public:
  ~QueuePairPath() override;
  QueuePairPath(const QueuePairPath&) = delete;
  QueuePairPath& operator=(const QueuePairPath&) = delete;

  bool steer(uint32_t route) final;
  PathAddress address() const final;
  void connect(const PathAddress& peer) final;
  bool ready() const final { return objects_ && objects_->stage.load(std::memory_order_acquire) == Stage::ready; }
  bool send_frame(Bytes /*frame*/, uint32_t /*cookie*/) override { return false; }
  bool send_chunk(const Chunk& /*chunk*/) override { return false; }
  bool receive_chunk(const Chunk& /*chunk*/) final { return false; }
  void expect() override { queue_->expect(); }
  bool wind_down() final;
  void fence() final;
  bool doubtful() const final { return doubtful_; }

  // For Completions.
  void on_completion(WorkId id, const ibv_wc& completion, Arrivals* arrivals);
  /// The next poll reports it.
  void fail(const char* cause);
  /// Reports a failure. Returns whether it is still connecting.
  bool check();

 protected:
  struct Shape {
    QueuePair::Part part;
    uint32_t sends;
    uint32_t receives = 0;
    size_t buffer_bytes = 0;
    uint32_t inline_bytes = 0;
    bool read_from = false;
  };

  /// The most receives that are posted in one call.
  static constexpr uint32_t kRefill = 32;
  /// The start of the buffer of a path that keeps a tally: a line for the other end's tally, and one for the source of
  /// its own.
  static constexpr size_t kTallyBytes = 128;

  QueuePairPath(NicResources& resources, const VerbsNic::State& state, const Shape& shape, PathEvents& events);

  virtual void on_done(uint32_t /*cookie*/) {}
  virtual void on_arrival(const ibv_wc& /*completion*/, Arrivals& /*arrivals*/) {}

  bool usable() const { return failure_ == nullptr && !fenced_ && ready(); }
  uint32_t inline_bytes() const { return inline_bytes_; }
  uint64_t work_id(WorkId::Kind kind, uint32_t cookie = 0) const {
    WorkId id = id_;
    id.kind = kind;
    id.cookie = cookie;
    return std::bit_cast<uint64_t>(id);
  }
  /// Only the last request of a chain may be signalled.
  bool post(ibv_send_wr& first, bool signalled);
  void post_receives();
  /// Writes from this path's buffer to the other end's.
  bool write(size_t from, size_t to, uint32_t length, WorkId::Kind kind, uint32_t cookie);
  /// Has the other end learn a count that only grows.
  void tell(uint64_t count);
  /// Moves `count` up to what the other end has told.
  void hear(uint64_t& count) const;

  NicResources& resources_;
  PathEvents& events_;
  std::shared_ptr<Buffer> buffer_;
  QueuePairInfo theirs_;
  uint32_t immediates_ = 0;  ///< The most in flight that both ends allow.
  const char* failure_ = nullptr;
  bool denied_ = false;  ///< It failed because a NIC could not reach some memory.

 private:
  enum class Stage { idle, connecting, connected, ready, failed };

  /// What a task needs. It may outlive the path.
  struct Objects {
    std::shared_ptr<CompletionQueue> queue;
    std::shared_ptr<Buffer> buffer;
    std::unique_ptr<QueuePair> pair;
    QueuePairInfo mine;
    std::atomic<Stage> stage = Stage::idle;
    int error = 0;
  };

  void make_pair(const Shape& shape);
  void describe();
  /// Ends all posting, and has the NIC flush what is outstanding.
  void halt();
  void destroy_pair();
  ibv_qp_attr route() const;
  void report_mtu() const;

  VerbsNic::State state_;
  QueuePair::Part part_;
  uint32_t receives_;
  uint8_t reads_;  ///< How many RDMA reads may overlap.
  uint64_t device_failures_;
  uint32_t inline_bytes_ = 0;
  WorkId id_{};
  Completions::Queue* queue_ = nullptr;
  bool fenced_ = false;
  std::optional<Time> drained_by_;    ///< The deadline for its flush, once it is in ERROR.
  std::shared_ptr<Objects> objects_;  ///< Null once fenced.
  size_t outstanding_ = 0;            ///< Signalled requests.
  bool reported_ = false;
  bool doubtful_ = false;
  uint64_t tally_ = 0;
  uint64_t told_ = 0;
  bool telling_ = false;
};

}  // namespace braid::ib
