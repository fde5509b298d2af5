#pragma once

#include <list>
#include <map>

#include "gin/rank_channel.h"

namespace braid::gin {

/// Makes the connections between this rank and each rank that it calls or is called by, and owns them. Whichever end
/// begins, the other calls back.
class Bootstrap {
 public:
  /// The listener is its own too, unless this throws.
  Bootstrap(Listener& listener, std::vector<Handle> handles, uint32_t rank);
  ~Bootstrap();
  Bootstrap(const Bootstrap&) = delete;
  Bootstrap& operator=(const Bootstrap&) = delete;

  /// Does nothing if that has been done, by either end.
  void call(uint32_t rank);
  bool busy() const { return !unfinished_.empty() || !greetings_.empty() || !listener_.arrived.empty(); }
  /// Returns the ranks whose connections have all come. Throws if some never will.
  std::vector<uint32_t> advance();
  /// Throws if a caller could not be let in. Only for a rank that knows that it will be called.
  void expect_calls() { answer(true); }
  Ends& with(uint32_t rank) { return ends_.at(rank); }
  /// Has the other ends told the cause when the connections close.
  void fail(const Error& error);

 private:
  using Hellos = std::array<Hello, 64>;

  struct Greeting {
    Connection* connection;
    Request* request;
    Hello* hello;
    Ends* ends;  ///< Null until the caller has named itself.
  };

  /// Returns whether the pair is complete.
  bool dial(uint32_t rank);
  void answer(bool expecting);
  bool greet(Greeting& greeting);
  Ends& admit(Receiver& receiver, const Hello& hello);

  Listener& listener_;
  DeviceContext& context_ = *listener_.context;
  std::vector<Handle> handles_;
  Registered<std::array<Hello, Hello::roles>> own_hellos_{context_.transport(), false};
  Registered<Hellos> heard_{context_.transport(), true};
  std::vector<Hello*> unheard_;  ///< Those of heard_ that are free.
  std::map<uint32_t, Ends> ends_;
  std::list<uint32_t> unfinished_;
  std::list<Greeting> greetings_;
};

}  // namespace braid::gin
