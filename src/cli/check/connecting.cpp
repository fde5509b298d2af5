// Cases on contexts and on making connections.
#include <algorithm>
#include <deque>
#include <optional>
#include <vector>

#include "cli/check/cases.h"
#include "cli/check/traffic.h"
#include "cli/driver/guarded.h"

namespace braid::cli {
namespace {

void connect(Subject& subject) {
  constexpr size_t kConnections = 16;
  Context& context = subject.context();
  const Listener never_accepted(context, subject.device);
  std::vector<std::optional<Listener>> listeners(kConnections);
  std::deque<Dialer> dialers;
  std::vector<CommPair> pairs(kConnections);
  for (std::optional<Listener>& listener : listeners) {
    dialers.emplace_back(context, subject.device, listener.emplace(context, subject.device).handle);
    require(!listener->try_accept(), "accept gave a comm before anyone had connected");
  }
  // The two ends go through the list in opposite orders, as ranks do not take turns.
  poll_until("making many connections at once", [&] {
    for (size_t i = kConnections; i-- > 0;) {
      if (!pairs[i].send) pairs[i].send = dialers[i].try_connect();
    }
    for (size_t i = 0; i < kConnections; ++i) {
      if (!pairs[i].receive) pairs[i].receive = listeners[i]->try_accept();
      if (pairs[i].receive) listeners[i].reset();
    }
    return std::all_of(pairs.begin(), pairs.end(), [](const CommPair& pair) { return pair.send && pair.receive; });
  });
  for (const CommPair& pair : pairs) transfer(pair, singles({8, 64 << 10}));
}

void connect_with(Subject& subject, void** device_handle) {
  Listener listener(subject.context(), subject.device);
  Dialer dialer(subject.context(), subject.device, listener.handle);
  dialer.device_handle = device_handle;
  transfer(establish(dialer, listener), singles({8}));
}

void device_handle(Subject& subject) {
  if (subject.context().properties(subject.device).device_type != 0) skip("the plugin has device-side code");
  constexpr uint32_t kChannel = 5;
  alignas(void*) Guarded<uint32_t> channel;
  channel.value = kChannel;
  connect_with(subject, reinterpret_cast<void**>(&channel.value));
  require(channel.value == kChannel && channel.intact(),
          "connect wrote through its device-handle argument, which under RCCL may be a 4-byte channel id");
  connect_with(subject, nullptr);
}

void traffic_class(Subject& subject) {
  // A plugin defines what classes mean. Zero is the one that every fabric has.
  Context context(subject.net(), 0);
  context.properties(subject.device);
  transfer(connect_to_self(context, subject.device), assorted());
}

void contexts(Subject& subject) {
  std::optional<Context> first(std::in_place, subject.net());
  const CommPair lasting = subject.connect_to_self();
  Sender sender(*lasting.send, assorted());
  Receiver receiver(*lasting.receive, assorted());
  receiver.post();
  sender.post();
  transfer(connect_to_self(*first, subject.device), assorted());
  first.reset();
  finish(sender, receiver);
  transfer(subject.connect_to_self(), assorted());
}

/// Nothing can make every plugin's init fail. A plugin may rightly count a failed init and expect this call to undo
/// it, so with no such init only a crash or a hang is a fault.
void null_context(Subject& subject) {
  subject.net().finalize(nullptr);
  pass_at_once();
}

constexpr Case kCases[] = {
    {"connect", "One thread makes many connections: nothing blocks, handles fit, and comms outlive closeListen.",
     connect},
    {"device_handle", "connect takes a NULL device handle, and leaves RCCL's 4-byte one alone.", device_handle, nullptr,
     7},
    {"traffic_class", "A traffic class is accepted, and the config is copied.", traffic_class, nullptr, 10},
    {"contexts", "Finalising one of two contexts leaves the other working.", contexts, nullptr, 11},
    {"null_context", "finalize of a NULL context, as after a failed init, does not crash.", null_context, nullptr, 11},
};

}  // namespace

std::span<const Case> connecting_cases() { return kCases; }

}  // namespace braid::cli
