#include "functional/failover/harness/job.h"

#include <algorithm>

namespace braid::test {

Job::Job(Side host, const char* nics, const cli::Channel& channel, Gauges& gauges)
    : side(host), peer(channel), gauges_(gauges), rank_(nics) {}

void Job::step() {
  if (other_work) other_work();
  bool settled = true;
  bool lapped = true;
  for (Flow& flow : flows_) {
    if (polls && flow.stream.error() == 0) step(flow);
    settled = settled && (flow.stream.error() != 0 || flow.stream.done() == flow.stream.limit);
    lapped = lapped && flow.stream.done() > flow.lap_end;
  }
  gauges_.settled = settled;
  if (!lapped) return;
  for (Flow& flow : flows_) flow.lap_end = flow.stream.posted();
  ++gauges_.laps;
}

void Job::step(Flow& flow) {
  const uint64_t before = flow.stream.done();
  flow.stream.step();
  const Time now = read_clock();
  if (const int error = flow.stream.error()) {
    expect(error == BRAID_NCCL_REMOTE_ERROR, "a lost peer gave result {}", error);
    if (gauges_.first_error.load() == Time()) gauges_.first_error = now;
    gauges_.last_error = now;
  }
  if (flow.stream.done() == before) return;
  gauges_.longest_pause = std::max(gauges_.longest_pause.load(), now - std::exchange(flow.moved, now));
}

cli::Context& Job::context() { return context_ ? *context_ : context_.emplace(*rank_.net); }

void Job::open(const Load& load) {
  for (int copy = 0; copy < load.copies; ++copy) {
    for (const size_t size : load.sizes) {
      for (const Side receiver : kSides) {
        if (size > 0 && (receiver == kEast ? load.eastward : load.westward))
          flows_.emplace_back(connect(context(), peer, side != receiver), size + flows_.size());
      }
    }
  }
}

void Job::wind_down() {
  for (Flow& flow : flows_)
    flow.stream.limit = std::max(flow.stream.posted(), peer.swap(flow.stream.posted())) + Stream::kDepth;
}

void Job::hold(bool sends) {
  for (Flow& flow : flows_) {
    if (flow.sends == sends) flow.stream.limit = flow.stream.posted();
  }
}

void Job::extend(uint64_t messages) {
  for (Flow& flow : flows_) flow.stream.limit += messages;
}

void Job::release() {
  for (Flow& flow : flows_) {
    flow.stream.limit = Stream::kEndless;
    flow.moved = read_clock();
  }
  gauges_.longest_pause = Duration();
}

void Job::allow_errors() {
  for (Flow& flow : flows_) flow.stream.may_fail = true;
}

void Job::close() {
  flows_.clear();
  context_.reset();
}

}  // namespace braid::test
