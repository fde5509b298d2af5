// Cases on which bytes land where, and when.
#include <algorithm>
#include <random>

#include "cli/check/cases.h"
#include "cli/check/traffic.h"

namespace braid::cli {
namespace {

void short_messages(Subject& subject) {
  const CommPair pair = subject.connect_to_self();
  transfer(pair, singles({0, 1, 0, 0, 127, 4096, 0, 100'000, 1 << 20}, 512 << 10));
  transfer(pair, singles({0, 8, 0, 0, 8}));
}

void unaligned(Subject& subject) {
  Script script;
  size_t skew = 1;
  for (size_t power = 4; power <= 2 << 20; power *= 2) {
    for (const size_t size : {power - 1, power, power + 1}) {
      script.push_back({{.size = size, .skew = skew}});
      skew = (skew + 11) % 128;
    }
  }
  transfer(subject.connect_to_self(), script);
}

/// A small message behind a large one is the likeliest to overtake.
void order(Subject& subject) {
  constexpr size_t kRoom = 512 << 10;
  Script script;
  for (size_t i = 0; i < 48; ++i) {
    const size_t size = i % 3 == 0 ? kRoom - i : i;
    script.push_back({{.size = size, .slack = kRoom - size}});
  }
  const CommPair pair = subject.connect_to_self();
  Sender sender(*pair.send, script);
  Receiver receiver(*pair.receive, script);
  receiver.fill("posting 8 receives");
  finish(sender, receiver);
}

void groups(Subject& subject) {
  const size_t width = subject.group_size();
  if (width == 1) skip("maxRecvs is 1");
  const size_t count = subject.net().max_requests();
  constexpr size_t kSizes[] = {0, 1, 64, 1000, 0, 9000, 70'000, 128 << 10};
  std::minstd_rand random(count);
  Script script;
  // Full groups fill the comm, and then come groups of every width.
  for (size_t i = 0; i < count + width; ++i) {
    std::vector<Message>& group = script.emplace_back(i < count ? width : i - count + 1);
    int tag = static_cast<int>(random() % 3);
    for (Message& message : group) {
      message = {.size = kSizes[random() % std::size(kSizes)], .slack = random() % 2 * 300, .tag = tag};
      tag += 1 + static_cast<int>(random() % 2 * 1000);
    }
    std::shuffle(group.begin(), group.end(), random);
  }
  const CommPair pair = subject.connect_to_self();
  Sender sender(*pair.send, script);
  Receiver receiver(*pair.receive, script);
  sender.window = count * width;
  receiver.window = count;
  receiver.fill("posting a full set of grouped receives");
  finish(sender, receiver);
}

void source_reuse(Subject& subject) {
  const CommPair pair = subject.connect_to_self();
  const Script script = singles({8, 2000, 64 << 10, 8 << 20, 8, 1 << 20});
  Sender sender(*pair.send, script);
  Receiver receiver(*pair.receive, script);
  // With the receives untested, a send that is done too early has not left its buffer.
  linger([&] {
    receiver.post();
    step(sender);
  });
  finish(sender, receiver);
}

void early_write(Subject& subject) {
  const CommPair pair = subject.connect_to_self();
  for (const size_t size : {64, 256 << 10}) {
    const Buffer slot(*pair.receive, size);
    const Part part = slot.registration.part(slot.bytes());
    Sender sender(*pair.send, singles({size, size}));
    sender.window = 1;
    const auto receive = [&](uint64_t seed) {
      void* request = nullptr;
      poll_until("receiving", [&] {
        if (!request) request = pair.receive->irecv({&part, 1});
        if (seed > 0 || !sender.started()) sender.post();
        sender.reap();
        int received = 0;
        return request && pair.receive->test(request, {&received, 1});
      });
      require(!first_wrong(slot.bytes(), seed), "a message of {} bytes arrived wrong", size);
    };
    receive(0);
    poison(slot.bytes());
    linger([&] { step(sender); });
    require(!first_written(slot.bytes()), "a buffer of {} bytes was written before its irecv", size);
    receive(1);
    finish(sender);
  }
}

/// NCCL's documents ask for an error, and its own code truncates. Either will do.
void oversize(Subject& subject) {
  constexpr size_t kPosted = 1024;
  const CommPair pair = subject.connect_to_self();
  Net& net = subject.net();
  const Buffer source(*pair.send, 4 * kPosted);
  const Buffer target(*pair.receive, 4 * kPosted);
  poison(target.bytes());
  const Part posted = target.registration.part(target.bytes().first(kPosted));
  void* receive = nullptr;
  poll_until("posting a receive", [&] { return (receive = pair.receive->irecv({&posted, 1})) != nullptr; });

  void* send = nullptr;
  int sent = 0;
  int received = 0;
  int sizes[kMaxGroup]{};
  poll_until("waiting for an oversize send to fail or be cut short", [&] {
    if (!send && net.isend(pair.send->raw, source.registration.part(source.bytes()), &send)) return true;
    if (send && !sent && net.test(send, &sent, nullptr)) return true;
    return net.test(receive, &received, sizes) != BRAID_NCCL_SUCCESS || received;
  });
  linger([] {});
  require(!first_written(target.bytes().subspan(kPosted)), "a send of {} bytes overran a receive of {}",
          source.bytes().size(), kPosted);
  pass_at_once();
}

void largest(Subject& subject) { transfer(subject.connect_to_self(), singles({kLargestMessage})); }

constexpr Case kCases[] = {
    {"short_messages", "Empty sends and sends shorter than their receives arrive, with true sizes.", short_messages},
    {"unaligned", "Odd sizes at odd addresses arrive, and no byte around them changes.", unaligned},
    {"order", "Sends match receives first in, first out.", order},
    {"groups", "A full set of grouped receives takes sends with shuffled tags and mixed sizes.", groups},
    {"source_reuse", "A source can be overwritten as soon as its send is done.", source_reuse},
    {"early_write", "Nothing is written to a buffer before its irecv.", early_write},
    {"oversize", "A send longer than its receive fails or is cut short, and overruns nothing.", oversize},
    {"largest", "A message of 1 GiB arrives.", largest, nullptr, kOldestAbi, true},
};

}  // namespace

std::span<const Case> messaging_cases() { return kCases; }

}  // namespace braid::cli
