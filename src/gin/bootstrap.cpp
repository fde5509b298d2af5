#include "gin/bootstrap.h"

#include <algorithm>

namespace braid::gin {

Bootstrap::Bootstrap(Listener& listener, std::vector<Handle> handles, uint32_t rank)
    : listener_(listener), handles_(std::move(handles)) {
  for (uint32_t role = 0; role < Hello::roles; ++role)
    own_hellos_.messages[role] = {.ranks = static_cast<uint32_t>(handles_.size()), .rank = rank, .role = role};
  for (Hello& hello : heard_.messages) unheard_.push_back(&hello);
  listener.owner = this;
  for (Receiver* receiver : listener.arrived) receiver->owner = this;
}

Bootstrap::~Bootstrap() { context_.close_all(this); }

void Bootstrap::fail(const Error& error) {
  for (size_t place = 0; place < context_.connections.places(); ++place)
    if (Connection* connection = context_.connections.at(place); connection != nullptr && connection->owner == this)
      connection->fail(error);
}

void Bootstrap::call(uint32_t rank) {
  if (ends_.try_emplace(rank, context_.transport()).second) unfinished_.push_back(rank);
}

std::vector<uint32_t> Bootstrap::advance() {
  answer(false);
  greetings_.remove_if([&](Greeting& greeting) { return greet(greeting); });
  std::vector<uint32_t> complete;
  unfinished_.remove_if([&](uint32_t rank) {
    if (!dial(rank)) return false;
    complete.push_back(rank);
    return true;
  });
  return complete;
}

// One after the other, as a context tells attempts apart by their handle.
bool Bootstrap::dial(uint32_t rank) {
  Ends& ends = with(rank);
  for (uint32_t role = 0; role < Hello::roles; ++role) {
    if (ends.senders[role] != nullptr) continue;
    ends.senders[role] = context_.connect(handles_[rank], this);
    if (ends.senders[role] == nullptr) return false;
    greetings_.push_back({ends.senders[role], nullptr, &own_hellos_.messages[role], &ends});
  }
  if (ends.greetings == 2 * Hello::roles) return true;
  // Nothing else would tell of a rank that has died before calling back.
  ends.senders[0]->raise_failure();
  return false;
}

void Bootstrap::answer(bool expecting) {
  while (!unheard_.empty() && (expecting || !listener_.arrived.empty())) {
    Receiver* receiver = context_.accept(listener_);
    if (receiver == nullptr) return;
    greetings_.push_back({receiver, nullptr, unheard_.back(), nullptr});
    unheard_.pop_back();
  }
}

bool Bootstrap::greet(Greeting& greeting) {
  auto& [connection, request, hello, ends] = greeting;
  if (request == nullptr && connection->sends()) {
    request = static_cast<Sender*>(connection)->send(bytes_of(*hello), 0, own_hellos_.region.get());
  } else if (request == nullptr) {
    const Receiver::Posted posted{bytes_of(*hello), 0, heard_.region.get()};
    request = static_cast<Receiver*>(connection)->receive({&posted, 1});
  }
  if (request == nullptr || !connection->finish(*request, nullptr)) {
    connection->raise_failure();
    return false;
  }
  if (!connection->sends()) {
    ends = &admit(static_cast<Receiver&>(*connection), *hello);
    unheard_.push_back(hello);
  }
  ++ends->greetings;
  return true;
}

Ends& Bootstrap::admit(Receiver& receiver, const Hello& hello) {
  if (hello.version != kCommandVersion)
    throw Error(Fault::usage, "{}: they speak one-sided versions {} and {}; install the same release on every host",
                receiver.name(), hello.version, kCommandVersion);
  const bool fits = hello.ranks == handles_.size() && hello.rank < hello.ranks && hello.role < Hello::roles;
  if (fits) call(hello.rank);
  if (!fits || with(hello.rank).receivers[hello.role] != nullptr)
    throw Error(Fault::usage,
                "{}: the caller says it is rank {} of {}, which does not fit this group of {}; give every rank the "
                "same handles and a number of its own",
                receiver.name(), hello.rank, hello.ranks, handles_.size());
  with(hello.rank).receivers[hello.role] = &receiver;
  return with(hello.rank);
}

}  // namespace braid::gin
