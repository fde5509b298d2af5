#pragma once

#include <optional>
#include <string>
#include <vector>

#include "unit/sim/plan.h"
#include "unit/sim/world.h"

namespace braid::sim {

/// One end of a connection, used as NCCL would use it. Every message has memory of its own, which holds a filler
/// whenever it is not posted, so that a stray read or write shows.
class Caller {
 public:
  enum class State { connecting, running, finished, failed, aborted };

  virtual ~Caller() = default;
  /// Connects, or makes up to `calls` posts and as many tests.
  void step(size_t calls = kMaxSends);
  /// Gives the memory back, which aborts the connection if requests are open.
  void deregister();
  void close();
  /// Throws if memory that was given back has been written.
  void check_memory() const;

  Node& node() const { return node_; }
  bool sends() const { return sends_; }
  State state() const { return state_; }
  bool active() const { return state_ == State::connecting || state_ == State::running; }
  bool closed() const { return closed_; }
  size_t done() const { return next_ - open_.size(); }
  const std::optional<Error>& error() const { return error_; }
  std::string describe() const;

 protected:
  Caller(World& world, Node& node, const Plan& plan, uint64_t salt, bool sends);

  virtual Connection* establish() = 0;
  /// These three take the number of a request, in the order posted.
  virtual Request* post(size_t number) = 0;
  virtual void check(size_t number, const int* sizes) = 0;
  virtual void reclaim(size_t number) = 0;
  virtual void stop_listening() {}

  std::span<std::byte> memory_of(size_t message);
  Bytes payload_of(size_t message) const;
  void give_back(size_t message, Loans& loans);

  World& world_;
  Node& node_;
  const Plan& plan_;
  Connection* connection_ = nullptr;
  std::unique_ptr<Region> region_;

 private:
  struct Open {
    size_t number;
    Request* request;
  };

  void post_next();
  void test_one();
  void drop_memory();

  uint64_t salt_;
  bool sends_;
  size_t requests_;
  size_t window_;
  std::vector<size_t> offsets_;
  std::vector<std::byte> memory_;
  std::vector<Open> open_;
  size_t next_ = 0;
  State state_ = State::connecting;
  bool closed_ = false;
  std::optional<Error> error_;
};

/// A connection that carries out a plan, and checks every size and byte.
class Stream {
 public:
  Stream(World& world, Node& from, Node& to, Plan plan);

  Caller& sender() const { return *sender_; }
  Caller& receiver() const { return *receiver_; }
  Handle& handle() { return handle_; }
  bool finished() const;

 private:
  Plan plan_;
  Handle handle_;
  std::unique_ptr<Caller> sender_;
  std::unique_ptr<Caller> receiver_;
};

}  // namespace braid::sim
