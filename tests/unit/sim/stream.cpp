#include "unit/sim/stream.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "standin/fabric/violation.h"

namespace braid::sim {
namespace {

constexpr std::byte kFiller{0xee};

bool is_filler(Bytes bytes) {
  return bytes.empty() || (bytes[0] == kFiller && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

/// Payloads are slices of this.
Bytes noise() {
  static const std::vector<std::byte> bytes = [] {
    Dice dice(0);
    std::vector<std::byte> made(256 << 10);
    for (std::byte& byte : made) byte = static_cast<std::byte>(dice.below(std::to_integer<size_t>(kFiller)));
    return made;
  }();
  return bytes;
}

class SendingCaller final : public Caller {
 public:
  SendingCaller(World& world, Node& node, const Plan& plan, uint64_t salt, const Handle& handle)
      : Caller(world, node, plan, salt, true), handle_(handle) {}

 private:
  Connection* establish() override { return node_.connect(handle_); }

  Request* post(size_t number) override {
    const size_t message = plan_.send_order[number];
    const Bytes payload = payload_of(message);
    std::copy_n(payload.data(), payload.size(), memory_of(message).data());
    world_.fabric.sources.lend(memory_of(message));
    return node_.send(static_cast<Sender&>(*connection_), memory_of(message), plan_.messages[message].tag,
                      region_.get());
  }

  void check(size_t number, const int* sizes) override {
    require(static_cast<size_t>(*sizes) == plan_.messages[plan_.send_order[number]].size,
            "a send reported the wrong size");
  }

  void reclaim(size_t number) override { give_back(plan_.send_order[number], world_.fabric.sources); }

  const Handle& handle_;
};

class ReceivingCaller final : public Caller {
 public:
  ReceivingCaller(World& world, Node& node, const Plan& plan, uint64_t salt, Handle& handle)
      : Caller(world, node, plan, salt, false), listener_(&node.listen(handle)) {}

 private:
  Connection* establish() override {
    Receiver* receiver = node_.accept(*listener_);
    if (receiver != nullptr) stop_listening();
    return receiver;
  }

  void stop_listening() override {
    if (listener_ != nullptr) node_.enter().close(*std::exchange(listener_, nullptr));
  }

  Request* post(size_t number) override {
    std::array<Receiver::Posted, kMaxGroup> group{};
    size_t count = 0;
    for (size_t message = plan_.starts[number]; message < plan_.starts[number + 1]; ++message) {
      require(is_filler(memory_of(message)), "a buffer was written before it was posted");
      world_.fabric.destinations.lend(memory_of(message));
      group[count++] = {memory_of(message), plan_.messages[message].tag, region_.get()};
    }
    return node_.receive(static_cast<Receiver&>(*connection_), std::span(group).first(count));
  }

  void check(size_t number, const int* sizes) override {
    for (size_t message = plan_.starts[number]; message < plan_.starts[number + 1]; ++message) {
      const Bytes payload = payload_of(message);
      const Bytes buffer = memory_of(message);
      require(static_cast<size_t>(*sizes++) == payload.size(), "a receive reported the wrong size");
      require(payload.empty() || std::memcmp(buffer.data(), payload.data(), payload.size()) == 0,
              "a receive holds the wrong bytes");
      require(is_filler(buffer.subspan(payload.size())), "a buffer was written past its message");
    }
  }

  void reclaim(size_t number) override {
    for (size_t message = plan_.starts[number]; message < plan_.starts[number + 1]; ++message)
      give_back(message, world_.fabric.destinations);
  }

  Listener* listener_;
};

}  // namespace

Caller::Caller(World& world, Node& node, const Plan& plan, uint64_t salt, bool sends)
    : world_(world),
      node_(node),
      plan_(plan),
      salt_(salt),
      sends_(sends),
      requests_(sends ? plan.messages.size() : plan.starts.size() - 1),
      window_(sends ? plan.send_window : plan.receive_window),
      offsets_{0} {
  for (const Plan::Message& message : plan.messages)
    offsets_.push_back(offsets_.back() + (sends ? message.size : message.capacity));
  memory_.assign(offsets_.back(), kFiller);
}

std::span<std::byte> Caller::memory_of(size_t message) {
  return std::span(memory_).subspan(offsets_[message], offsets_[message + 1] - offsets_[message]);
}

Bytes Caller::payload_of(size_t message) const {
  const size_t size = plan_.messages[message].size;
  return noise().subspan(Dice(salt_ + message).below(noise().size() - size), size);
}

void Caller::give_back(size_t message, Loans& loans) {
  const std::span<std::byte> memory = memory_of(message);
  loans.reclaim(memory);
  std::fill_n(memory.data(), memory.size(), kFiller);
}

void Caller::step(size_t calls) {
  if (!node_.alive()) return close();
  try {
    if (state_ == State::connecting) {
      connection_ = establish();
      if (connection_ == nullptr) return;
      region_ = node_.enter().transport().register_memory({memory_, !sends_});
      state_ = State::running;
    } else if (state_ == State::running) {
      for (size_t left = calls; left > 0 && next_ < requests_ && open_.size() < window_; --left) post_next();
      for (size_t left = std::min(calls, open_.size()); left > 0; --left) test_one();
      if (done() == requests_) state_ = State::finished;
    }
  } catch (const Error& error) {
    state_ = State::failed;
    error_ = error;
  }
}

void Caller::post_next() {
  Request* request = nullptr;
  try {
    request = post(next_);
  } catch (const Error&) {
    reclaim(next_);
    throw;
  }
  if (request == nullptr)
    reclaim(next_);
  else
    open_.push_back({next_++, request});
}

// Mostly the oldest, as NCCL does, but the ABI allows any.
void Caller::test_one() {
  const auto open =
      open_.begin() + static_cast<ptrdiff_t>(world_.dice.chance(70) ? 0 : world_.dice.below(open_.size()));
  std::array<int, kMaxGroup> sizes{};
  sizes.fill(-1);
  if (!node_.test(*open->request, sizes.data())) return;
  check(open->number, sizes.data());
  reclaim(open->number);
  open_.erase(open);
}

void Caller::drop_memory() {
  if (!region_) return;
  region_.reset();
  for (const Open& open : open_) reclaim(open.number);
}

void Caller::deregister() {
  if (!region_ || !node_.alive()) return;
  node_.enter();
  connection_->release(*region_);
  drop_memory();
  if (active()) state_ = State::aborted;
}

void Caller::close() {
  if (std::exchange(closed_, true)) return;
  if (node_.alive()) {
    stop_listening();
    if (connection_ != nullptr) node_.enter().close(*connection_);
  }
  drop_memory();
  if (active()) state_ = State::aborted;
}

void Caller::check_memory() const { require(is_filler(memory_), "memory was written after it was given back"); }

std::string Caller::describe() const {
  constexpr std::array kNames{"connecting", "running", "finished", "failed", "aborted"};
  return formatted("{}, {} posted and {} done of {}{}{}", kNames[static_cast<size_t>(state_)], next_, done(), requests_,
                   error_ ? ": " : "", error_ ? error_->what() : "");
}

Stream::Stream(World& world, Node& from, Node& to, Plan plan) : plan_(std::move(plan)) {
  const uint64_t salt = world.dice.next();
  receiver_ = std::make_unique<ReceivingCaller>(world, to, plan_, salt, handle_);
  sender_ = std::make_unique<SendingCaller>(world, from, plan_, salt, handle_);
}

bool Stream::finished() const {
  return sender_->state() == Caller::State::finished && receiver_->state() == Caller::State::finished;
}

}  // namespace braid::sim
