#pragma once

#include <list>

#include "gin/group.h"

namespace braid::gin {

/// All one-sided work on one context. Like the context it does no I/O and reads no clock, and the caller keeps two
/// threads from entering either at once.
///
/// Its groups share stages and signals, so whatever fails an operation ends them all.
class Proxy {
 public:
  /// `by_address` says whether the NICs can register GPU memory without a DMA-BUF.
  Proxy(DeviceContext& context, const Copiers& copiers, bool by_address)
      : context_(context), copiers_(copiers), by_address_(by_address), name_(context.identity().name()) {}
  ~Proxy();
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;

  /// The group takes the listener over.
  Group& open(Listener& listener, std::vector<Handle> handles, uint32_t rank);
  /// Returns whether the group is ready. Throws if it never will be.
  bool meet(Group& group);
  /// If anything still uses what these three end, the proxy fails.
  Windows close(Group& group);
  void release(SubmitQueue& submitter);
  std::unique_ptr<Window> deregister(Group& group, Window& window);

  /// Polls the context, and does what can be done. Returns whether work is left.
  bool progress();
  /// The same, but it is a data call: after a failure it leaves the closing of connections to `halt`.
  bool advance();
  bool must_halt() const { return unhalted_.has_value(); }
  void halt();

  /// Makes the connections that operations or other ranks wait for. It is no data call.
  void connect();

  // Any thread may call these at any time, but only one at a time `make_window`, which is slow.
  std::unique_ptr<Window> make_window(Memory memory);
  void post(Operation& operation);
  /// Whether `connect` had work at the last progress.
  bool connecting() const { return connecting_.load(std::memory_order_relaxed); }
  bool has_posts() const { return posted_.load(std::memory_order_relaxed) != nullptr; }
  /// The cause has been logged, because NCCL drops the results of most calls.
  void raise_failure() const;
  bool failed() const { return fault_ != 0; }
  /// Whether it has failed, or has lost a rank.
  bool troubled() const { return failed() || bereft_; }
  const std::string& name() const { return name_; }

 private:
  void take_posts();
  bool work();
  void note_connecting();
  void note_failure(const Error& error);
  void fail(const Error& error);
  void fail_aborted();

  DeviceContext& context_;
  const Copiers& copiers_;
  bool by_address_;
  std::string name_;
  /// Made in advance, as there may be no memory for it when it is needed.
  Error out_of_memory_{Fault::system, "{} ran out of memory as it connected two ranks; give the job more", name_};
  std::map<int, Bridge> bridges_;  ///< Progress reaches them only through windows.
  Signals signals_;
  WorkList<RankChannel> working_;
  std::list<Group> groups_;
  Time looked_{};
  std::optional<Error> unhalted_;
  std::atomic<Operation*> posted_ = nullptr;  ///< Newest first.
  std::atomic<int> fault_ = 0;
  std::atomic<bool> connecting_ = false;
  std::atomic<bool> bereft_ = false;
};

}  // namespace braid::gin
