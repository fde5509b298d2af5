#include "gin/bootstrap.h"

namespace braid::gin {

Bootstrap::Bootstrap(Listener& listener, std::vector<Handle> handles, uint32_t rank, Registered<Sent>& sent,
                     Registered<Received>& received)
    : context_(*listener.context),
      listener_(listener),
      handles_(std::move(handles)),
      rank_(rank),
      sent_(sent),
      received_(received),
      ends_(handles_.size()) {
  connections_.reserve(ends_.size() * 2 * Hello::roles);
}

Bootstrap::~Bootstrap() {
  for (Connection* connection : connections_) context_.close(*connection);
}

void Bootstrap::fail(const Error& error) {
  for (Connection* connection : connections_) connection->fail(error);
}

bool Bootstrap::advance() {
  for (size_t rank = 0; rank < ends_.size(); ++rank) call(rank);
  answer();
  greetings_.remove_if([&](Greeting& greeting) { return greet(greeting); });
  if (greetings_.empty() && connections_.size() == ends_.size() * 2 * Hello::roles) return true;
  // Nothing else would tell of a rank that has died before calling.
  for (const Ends& ends : ends_)
    if (ends.senders[0] != nullptr && (ends.receivers[0] == nullptr || ends.receivers[1] == nullptr))
      ends.senders[0]->raise_failure();
  return false;
}

// One after the other, as a context tells attempts apart by their handle.
void Bootstrap::call(size_t rank) {
  for (uint32_t role = 0; role < Hello::roles; ++role) {
    Sender*& sender = ends_[rank].senders[role];
    if (sender != nullptr) continue;
    sender = context_.connect(handles_[rank]);
    if (sender == nullptr) return;
    connections_.push_back(sender);
    Hello& hello = sent_.of[rank].hellos[role];
    hello = {.ranks = static_cast<uint32_t>(ends_.size()), .rank = rank_, .role = role};
    greetings_.push_back({sender, nullptr, &hello});
  }
}

void Bootstrap::answer() {
  for (; accepted_ < ends_.size() * Hello::roles; ++accepted_) {
    Receiver* receiver = context_.accept(listener_);
    if (receiver == nullptr) return;
    connections_.push_back(receiver);
    greetings_.push_back({receiver, nullptr, &received_.of[accepted_ / Hello::roles].hellos[accepted_ % Hello::roles]});
  }
}

bool Bootstrap::greet(Greeting& greeting) {
  auto& [connection, request, hello] = greeting;
  if (request == nullptr && connection->sends()) {
    request = static_cast<Sender*>(connection)->send(bytes_of(*hello), 0, sent_.region.get());
  } else if (request == nullptr) {
    const Receiver::Posted posted{bytes_of(*hello), 0, received_.region.get()};
    request = static_cast<Receiver*>(connection)->receive({&posted, 1});
  }
  if (request == nullptr || !connection->finish(*request, nullptr)) {
    connection->raise_failure();
    return false;
  }
  if (!connection->sends()) admit(static_cast<Receiver&>(*connection), *hello);
  return true;
}

void Bootstrap::admit(Receiver& receiver, const Hello& hello) {
  if (hello.version != kCommandVersion)
    throw Error(Fault::usage, "{}: they speak one-sided versions {} and {}; install the same release on every host",
                receiver.name(), hello.version, kCommandVersion);
  if (hello.ranks != ends_.size() || hello.rank >= ends_.size() || hello.role >= Hello::roles ||
      ends_[hello.rank].receivers[hello.role] != nullptr)
    throw Error(Fault::usage,
                "{}: the caller says it is rank {} of {}, which does not fit this group of {}; give every rank the "
                "same handles and a number of its own",
                receiver.name(), hello.rank, hello.ranks, ends_.size());
  ends_[hello.rank].receivers[hello.role] = &receiver;
}

}  // namespace braid::gin
