#pragma once

#include <list>

#include "gin/rank_channel.h"

namespace braid::gin {

/// Makes the connections between this rank and every rank of a group, itself included, and owns them.
class Bootstrap {
 public:
  Bootstrap(Listener& listener, std::vector<Handle> handles, uint32_t rank, Registered<Sent>& sent,
            Registered<Received>& received);
  ~Bootstrap();
  Bootstrap(const Bootstrap&) = delete;
  Bootstrap& operator=(const Bootstrap&) = delete;

  /// Returns whether all are there, after which it needs the listener no more. Throws if they never will be.
  bool advance();
  const Ends& with(size_t rank) const { return ends_[rank]; }
  /// Has the other ends told the cause when the connections close.
  void fail(const Error& error);

 private:
  struct Greeting {
    Connection* connection;
    Request* request;
    Hello* hello;
  };

  void call(size_t rank);
  void answer();
  bool greet(Greeting& greeting);
  void admit(Receiver& receiver, const Hello& hello);

  DeviceContext& context_;
  Listener& listener_;
  std::vector<Handle> handles_;
  uint32_t rank_;
  Registered<Sent>& sent_;
  Registered<Received>& received_;
  std::vector<Ends> ends_;
  std::vector<Connection*> connections_;
  std::list<Greeting> greetings_;
  size_t accepted_ = 0;
};

}  // namespace braid::gin
