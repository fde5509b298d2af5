#include "gin/submit_queue.h"

namespace braid::gin {

// Twice NCCL's limit, because its host-side puts and flushes are counted apart.
SubmitQueue::SubmitQueue(Proxy& proxy, Group& group, size_t queues) : proxy_(proxy), group_(group) {
  operations_.reserve(queues * group.ranks() * 2 * kDepth * BRAID_NET_MAX_REQUESTS);
}

Operation SubmitQueue::describe(Command::Kind kind, uint32_t rank, Spot local, Spot remote, size_t size) const {
  if (rank >= group_.ranks())
    throw Error(Fault::argument, "{}: there is no rank {} in a group of {}; check the kernel's peers", proxy_.name(),
                rank, group_.ranks());
  if (size == 0) return {.kind = kind, .rank = rank};
  if (local.window == nullptr || remote.window == nullptr)
    throw Error(Fault::argument, "{}: a transfer with rank {} names no window; pass the handles that regMrSym gave",
                proxy_.name(), rank);
  // The other end checks its own, which may have another size.
  if (!local.window->holds(local.offset, size) || remote.offset + size < size)
    throw Error(
        Fault::argument,
        "{}: {} bytes at offset {} here and {} on rank {} lie outside their windows; check the kernel's offsets",
        proxy_.name(), size, local.offset, remote.offset, rank);
  return {.kind = kind,
          .rank = rank,
          .local = local.window,
          .offset = local.offset,
          .size = size,
          .remote = {remote.window->id, remote.offset}};
}

Operation& SubmitQueue::put(uint32_t rank, Spot from, Spot to, size_t size, Spot signal, uint64_t add) {
  Operation wanted = describe(Command::Kind::put, rank, from, to, size);
  if (signal.window != nullptr) wanted.signal = {signal.window->id, signal.offset};
  wanted.add = add;
  return post(wanted);
}

Operation& SubmitQueue::get(uint32_t rank, Spot from, Spot to, size_t size) {
  return post(describe(Command::Kind::get, rank, to, from, size));
}

Operation& SubmitQueue::post(const Operation& wanted) {
  proxy_.raise_failure();
  if (free_ == nullptr && operations_.size() == operations_.capacity())
    throw Error(Fault::usage,
                "{}: {} one-sided operations are open, more than the device's properties allow; test them",
                proxy_.name(), operations_.size());
  Operation& operation = free_ != nullptr ? *std::exchange(free_, free_->next) : operations_.emplace_back();
  operation = wanted;
  operation.submitter = this;
  proxy_.post(operation);
  return operation;
}

bool SubmitQueue::finish(Operation& operation) {
  if (!operation.done()) return false;
  operation.next = std::exchange(operation.submitter->free_, &operation);
  return true;
}

}  // namespace braid::gin
