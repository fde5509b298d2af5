#include "gin/proxy.h"

#include "base/log.h"
#include "gin/submit_queue.h"

namespace braid::gin {
namespace {

/// How often a few idle ranks are looked at.
constexpr Duration kLookPeriod = std::chrono::milliseconds(1);

}  // namespace

Proxy::~Proxy() {
  while (!groups_.empty()) close(groups_.front());
}

Group& Proxy::open(Listener& listener, std::vector<Handle> handles, uint32_t rank) {
  raise_failure();
  return groups_.emplace_back(listener, std::move(handles), rank, signals_, working_);
}

bool Proxy::meet(Group& group) {
  progress();
  connect();
  try {
    if (!failed()) return group.meet();
  } catch (const Error& error) {
    fail(error);
  }
  raise_failure();
  return false;
}

void Proxy::connect() {
  try {
    for (Group& group : groups_)
      if (!failed()) group.connect();
  } catch (const Error& error) {
    fail(error);
  } catch (const std::bad_alloc&) {
    // A step that was cut short may have lost a message, for which the other end would wait for ever.
    despite_no_memory([&] { fail(out_of_memory_); });
    context_.shut_down(out_of_memory_);
  }
  note_connecting();
}

void Proxy::note_connecting() {
  connecting_.store(!failed() && std::ranges::any_of(groups_, &Group::connecting), std::memory_order_relaxed);
}

Windows Proxy::close(Group& group) {
  take_posts();
  halt();
  if (!group.idle()) fail_aborted();
  Windows left = std::move(group.windows());
  groups_.remove_if([&](const Group& open) { return &open == &group; });
  return left;
}

void Proxy::release(SubmitQueue& submitter) {
  take_posts();
  halt();
  if (!submitter.idle()) fail_aborted();
}

std::unique_ptr<Window> Proxy::make_window(Memory memory) {
  auto window = std::make_unique<Window>();
  window->memory = memory.bytes;
  if (memory.on_gpu) {
    const int gpu = copiers_.gpu_of(memory.bytes.data());
    auto found = bridges_.find(gpu);
    if (found == bridges_.end()) found = bridges_.try_emplace(gpu, copiers_.open(gpu), context_).first;
    Bridge& bridge = *(window->bridge = &found->second);
    if (!context_.identity().gpu_memory || (memory.dmabuf < 0 && !by_address_)) {
      bridge.add_stages(context_);
      window->outgoing = &*bridge.outgoing;
      window->incoming = &*bridge.incoming;
      return window;
    }
  }
  memory.written_by_peer = false;
  window->source = context_.transport().register_memory(memory);
  memory.written_by_peer = true;
  window->target = context_.transport().register_memory(memory);
  return window;
}

std::unique_ptr<Window> Proxy::deregister(Group& group, Window& window) {
  take_posts();
  halt();
  if (window.users > 0) fail_aborted();
  return group.windows().remove(&window);
}

void Proxy::post(Operation& operation) {
  operation.next = posted_.load(std::memory_order_relaxed);
  while (!posted_.compare_exchange_weak(operation.next, &operation, std::memory_order_release)) continue;
}

void Proxy::take_posts() {
  if (!has_posts()) return;
  Operation* newest = posted_.exchange(nullptr, std::memory_order_acquire);
  if (failed()) return;
  Operation* oldest = nullptr;
  while (newest != nullptr) {
    Operation* operation = std::exchange(newest, newest->next);
    operation->next = std::exchange(oldest, operation);
  }
  while (oldest != nullptr) {
    Operation& operation = *std::exchange(oldest, oldest->next);
    try {
      operation.submitter->group().add(operation);
    } catch (const Error& error) {
      return note_failure(error);
    }
  }
}

// One step for each link in turn, so that they share the stages evenly.
bool Proxy::work() {
  bool any = false;
  for (bool advanced = true; std::exchange(advanced, false); any |= advanced) {
    working_.visit([&](RankChannel& link) {
      const bool stepped = link.step();
      advanced |= stepped;
      return stepped || !link.idle();
    });
    advanced |= signals_.step();
    if (advanced) working_.rotate();
  }
  return any;
}

bool Proxy::progress() {
  const bool busy = advance();
  halt();
  return busy && !failed();
}

bool Proxy::advance() {
  if (failed()) return false;
  try {
    if (has_posts()) {
      take_posts();
      if (failed()) return false;
      work();
    }
    context_.poll();
    if (work()) context_.poll();
    if (context_.now() - looked_ >= kLookPeriod) {
      looked_ = context_.now();
      for (Group& group : groups_)
        if (group.report_losses()) bereft_ = true;
    }
  } catch (const Error& error) {
    note_failure(error);
  }
  note_connecting();
  return !working_.empty() || !signals_.idle();
}

void Proxy::raise_failure() const {
  if (failed()) throw Error(static_cast<Fault>(fault_.load()), "");
}

void Proxy::fail_aborted() {
  fail(Error(Fault::usage, "{} aborted with one-sided transfers open; see the log of {}", name_,
             context_.identity().host));
}

void Proxy::note_failure(const Error& error) {
  if (failed()) return;
  unhalted_ = error;
  fault_ = static_cast<int>(error.fault());
  log::warn("one-sided transfers have ended, and a kernel that waits for one will hang: {}", error.what());
}

void Proxy::halt() {
  const auto error = std::exchange(unhalted_, std::nullopt);
  if (!error) return;
  for (Group& group : groups_) group.halt(*error);
  signals_.abandon();
}

void Proxy::fail(const Error& error) {
  note_failure(error);
  halt();
}

}  // namespace braid::gin
