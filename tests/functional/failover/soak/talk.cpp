#include "functional/failover/soak/talk.h"

#include <algorithm>

#include "functional/harness/rank.h"
#include "standin/fabric/dice.h"

namespace braid::test {
namespace {

constexpr size_t kMargin = 64;
constexpr size_t kMostBytes = 4 << 20;  ///< Roughly, in all the buffers of one connection's rounds.

/// Below 2 to the power of `bits`, with each order of magnitude equally likely.
size_t any_magnitude(sim::Dice& dice, size_t bits) { return dice.below(size_t{1} << dice.between(0, bits)); }

Side any_side(sim::Dice& dice) { return kSides[dice.below(kSides.size())]; }

}  // namespace

Script::Script(uint64_t chosen) : seed(chosen) {
  sim::Dice dice(seed);
  sender = any_side(dice);
  device = dice.chance(25) ? 1 : 0;
  group = dice.chance(70) ? 1 : dice.between(2, cli::kMaxGroup);
  capacity = dice.one_of({64, 1000, 16 << 10, 64 << 10, 300'000, kMostBytes / group}) + dice.below(3) - 1;
  rounds = 1 + any_magnitude(dice, 10) % (1 + kMostBytes / (group * capacity));
  depth = std::max<uint64_t>(dice.one_of({1, 2, 8, BRAID_NET_MAX_REQUESTS}), rounds / 32);
  if (dice.chance(5)) quitter = any_side(dice);
  rounds_before_abort = dice.below(rounds);
}

size_t Script::size_of(uint64_t message) const {
  sim::Dice dice(seed + message);
  return dice.one_of({capacity, dice.between(0, capacity), any_magnitude(dice, 22) % capacity});
}

std::string Script::text() const {
  return formatted("{} rounds of {} x {} bytes from the {} on device {}, {} at once{}", rounds, group, capacity,
                   name_of(sender), device, depth,
                   quitter ? formatted(", which the {} aborts", name_of(*quitter)) : "");
}

Talk::Talk(const Script& script, std::unique_ptr<cli::Comm> comm, bool sends)
    : script_(script),
      sends_(sends),
      comm_(std::move(comm)),
      ring_(*comm_, script.depth * script.group * (script.capacity + 2 * kMargin)) {}

int Talk::tag_of(uint64_t message) const {
  return static_cast<int>((message + message / script_.group) % script_.group);
}

cli::Bytes Talk::slot(uint64_t message) const {
  const size_t stride = script_.capacity + 2 * kMargin;
  return ring_.bytes().subspan(message % (script_.depth * script_.group) * stride, stride);
}

cli::Part Talk::part(uint64_t message, size_t size) const {
  return ring_.registration.part(slot(message).subspan(kMargin, size), tag_of(message));
}

int Talk::post_send(void** request) {
  const size_t size = script_.size_of(posted_);
  if (prepared_ == posted_) cli::fill_pattern(slot(posted_).subspan(kMargin, size), script_.seed + prepared_++);
  return comm_->net.isend(comm_->raw, part(posted_, size), request);
}

int Talk::post_receive(void** request) {
  std::array<cli::Part, cli::kMaxGroup> parts;
  for (uint64_t message = posted_; message < posted_ + script_.group; ++message) {
    cli::poison(slot(message).first(kMargin));
    cli::poison(slot(message).subspan(kMargin + script_.size_of(message), kMargin));
    parts[tag_of(message)] = part(message, script_.capacity);
  }
  return comm_->net.irecv(comm_->raw, std::span(parts).first(script_.group), request);
}

void Talk::finish(int size) {
  const size_t sent = script_.size_of(messages_);
  const auto check = [&](bool holds, const char* fault) {
    if (!holds) fail_test(formatted("message {}, of {} bytes, {}: {}", messages_, sent, fault, script_.text()));
  };
  check(static_cast<size_t>(size) == sent, "is reported with another size");
  const cli::Bytes whole = slot(messages_);
  const cli::Bytes body = whole.subspan(kMargin, sent);
  if (sends_) {
    cli::poison(body);  // So that it shows if the plugin reads it again.
  } else {
    check(!cli::first_wrong(body, script_.seed + messages_), "has a wrong byte");
    check(!cli::first_written(whole.first(kMargin)) && !cli::first_written(whole.subspan(kMargin + sent, kMargin)),
          "has changed the bytes beside it");
  }
  ++messages_;
  bytes_ += sent;
}

int Talk::step() {
  const size_t each = sends_ ? 1 : script_.group;
  while (!requests_.empty()) {
    int done = 0;
    std::array<int, cli::kMaxGroup> sizes{};
    if (const int result = comm_->net.test(requests_.front(), &done, sizes.data())) return result;
    if (done == 0) break;
    requests_.pop_front();
    for (size_t count = 0; count < each; ++count) finish(sizes[sends_ ? 0 : tag_of(messages_)]);
  }
  while (posted_ < std::min(script_.rounds, rounds_done() + script_.depth) * script_.group) {
    void* request = nullptr;
    if (const int result = sends_ ? post_send(&request) : post_receive(&request)) return result;
    if (request == nullptr) break;
    requests_.push_back(request);
    posted_ += each;
  }
  return BRAID_NCCL_SUCCESS;
}

}  // namespace braid::test
