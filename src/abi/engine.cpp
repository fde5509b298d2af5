#include "abi/engine.h"

#include <unistd.h>

#include <thread>

#include "base/log.h"
#include "base/random.h"
#include "base/shortage.h"
#include "host/gpu.h"
#include "host/machine.h"

namespace braid::abi {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestLockAtExit = 2s;
/// The control thread moves on after this long, since it also serves other contexts and its sockets.
constexpr Duration kLongestVisit = 1ms;

uint64_t new_context_id() {
  // A forked child must not pass for its parent.
  static const uint64_t first = random_number();
  static std::atomic<uint32_t> count = 0;
  const uint32_t process = process_of(first) ^ static_cast<uint32_t>(::getpid());
  return uint64_t{process} << 32 | static_cast<uint32_t>(first + ++count * uint64_t{0x9e3779b1});
}

}  // namespace

void Engine::Exclusive::lock() {
  engine_.lock_.exclusive.lock();
  engine_.set_time(read_clock());
}

bool Engine::Exclusive::try_lock() {
  if (!engine_.lock_.exclusive.try_lock()) return false;
  engine_.set_time(read_clock());
  return true;
}

bool Engine::Exclusive::try_lock_for(Duration patience) {
  if (!engine_.lock_.exclusive.try_lock_for(patience)) return false;
  engine_.set_time(read_clock());
  return true;
}

void Engine::Exclusive::unlock() {
  engine_.unused_ = engine_.DeviceContext::unused();
  engine_.lock_.exclusive.unlock();
  engine_.links().flush();
}

std::unique_ptr<Engine> Engine::open(const host::Network& network, const host::Device& device, int traffic_class,
                                     Protocols protocols, std::string rules, const Observation& observation,
                                     std::shared_ptr<control::ControlThread> control_thread) {
  const auto [config, chunk_bytes, measures_writes, most_transports] = network.backend->plan(device.nics);
  const std::vector<Nic> standbys = network.standbys_of(device, protocols);
  Identity identity{.id = new_context_id(),
                    .host = host::host_name(),
                    .device = device.name,
                    .backend = network.backend_name,
                    .mover = network.backend->mover(),
                    .chunk_bytes = chunk_bytes,
                    .nics = device.nics,
                    .standbys = standbys.size(),
                    .measures_writes = measures_writes,
                    .gpu_memory = device.facts.reaches_gpu(),
                    .interfaces = network.interfaces,
                    .protocols = protocols,
                    .rules = std::move(rules),
                    .pid = ::getpid(),
                    .rank = observation.launch.rank,
                    .alias = static_cast<uint32_t>(random_number())};
  identity.nics.insert(identity.nics.end(), standbys.begin(), standbys.end());
  EngineResources resources{std::move(control_thread)};
  control::Acceptor& acceptor = resources.control_thread->acceptor();
  std::vector<SocketAddress> addresses;
  for (const Nic& nic : identity.control_nics()) addresses.push_back(acceptor.address_on(nic.own_address()));
  auto links = std::make_unique<control::ContextLinks>(resources.control_thread->multiplexer(), identity.id,
                                                       std::move(addresses));
  auto transport = network.backend->open_transport({identity, traffic_class, *resources.progress_lock, acceptor});
  return std::unique_ptr<Engine>(new Engine(std::move(resources), std::move(identity), config, device.facts.direct,
                                            std::move(transport), std::move(links), observation));
}

Engine::Engine(EngineResources resources, Identity identity, const Config& config, bool direct,
               std::unique_ptr<Transport> transport, std::unique_ptr<Control> links, const Observation& observation)
    : EngineResources(std::move(resources)),
      DeviceContext(std::move(identity), config, std::move(transport), std::move(links)),
      direct_(direct),
      destroyed_(Fault::usage, "{}: the communicator was destroyed", DeviceContext::identity().name()),
      broken_(Fault::system,
              "{} has given up its connections, as it ran out of memory or of another resource; see the warning "
              "before this one",
              DeviceContext::identity().name()),
      profiler_(observation.profiler),
      observers_(*this, lock_, observation) {
  lock_.before_waiting = [this] { this->links().flush(); };
  this->links().attach([this] { control_thread->wake(*this); });
  control_thread->add(*this);
}

Engine::~Engine() {
  if (config().announces_end) despite_no_memory([&] { announce_end(); });
  control_thread->remove(*this);
  observers_.close_board();
  shut_down(destroyed_);
  links().detach();
}

template <class Step>
decltype(auto) Engine::locked(std::unique_lock<Exclusive> /*lock*/, Step step) {
  try {
    return step();
  } catch (const std::bad_alloc&) {
    give_up();
    throw;
  }
}

// A peer that does not answer in this time is not sending either, or only now and then.
void Engine::announce_end() {
  constexpr Duration kPatience = 500ms;
  locked(enter(), [&] { leave(); });
  for (const Time deadline = read_clock() + kPatience; backlog().packets && read_clock() < deadline;)
    std::this_thread::sleep_for(200us);
}

Engine::Backlog Engine::backlog() {
  const auto lock = enter();
  if (serve_or_give_up() == Duration()) control_thread->wake(*this);
  return {has_undelivered(), awaits_receipt(), aborted()};
}

Engine::Backlog Engine::backlog_at_exit() {
  if (stuck_at_exit_) return {};
  if (lock_.exclusive.try_lock_at_exit(kLongestLockAtExit)) {
    const std::lock_guard lock(lock_.exclusive, std::adopt_lock);
    return {has_undelivered(), awaits_receipt(), aborted()};
  }
  stuck_at_exit_ = true;
  despite_no_memory([&] {
    log::warn(
        "{}: the process exits in the middle of a call, so messages that were reported sent may not have "
        "arrived; see its log",
        identity().name());
  });
  return {};
}

void Engine::report_undelivered(const char* cause) {
  if (stuck_at_exit_) return;
  const auto lock = enter();
  for (const Peer& peer : peers())
    if (peer.has_undelivered()) peer.report_undelivered(cause);
}

void Engine::close_all(const void* owner) {
  decltype(regions_) left_registered;
  locked(enter(), [&] {
    for (auto next = regions_.begin(); next != regions_.end();)
      if (const auto one = next++; owner == nullptr || one->first->owner == owner)
        left_registered.insert(regions_.extract(one));
    DeviceContext::close_all(owner);
  });
}

void Engine::raise_shortage() const {
  // One step of set-up holds this many descriptors at once.
  constexpr size_t kDescriptors = 4;
  if (const std::string lack = shortage(kDescriptors); !lack.empty())
    throw Error(Fault::system, "connecting has stalled, as this process on {} {}", identity().host, lack);
}

bool Engine::flush_by_runtime(const std::byte* byte) {
  const host::Gpu* gpu = direct_ ? nullptr : host::Gpu::find();
  return gpu != nullptr && gpu->flush_writes(byte);
}

// A step that was cut short may have lost a message, for which both ends would wait for ever.
void Engine::give_up() noexcept {
  shut_down(broken_);
  // Peers would take a host that accepts their calls for one whose process is only stopped.
  links().detach();
}

Duration Engine::serve_or_give_up() noexcept {
  try {
    return serve();
  } catch (const std::exception& error) {
    log::write(error);
    give_up();
    return Timers::kSteadyPeriod;
  }
}

void Engine::begin_steps() { serve_until_ = read_clock() + kLongestVisit; }

bool Engine::pause() {
  lock_.pause();
  return read_clock() < serve_until_ && !lock_.exclusive.has_waiters();
}

Duration Engine::visit() noexcept {
  const std::unique_lock lock(exclusive_, kLongestVisit);
  if (!lock) return Timers::kShortPeriod;
  const Duration rest = serve_or_give_up();
  try {
    observers_.look();
  } catch (const std::exception& error) {
    log::write(error);
  }
  return rest;
}

Listener& Engine::listen(void* handle, const void* owner) {
  Handle made;
  Listener& listener = locked(enter(), [&]() -> Listener& { return DeviceContext::listen(made, owner); });
  made.write(handle);
  return listener;
}

// NCCL repeats these two calls without a pause, so they give way to the control thread.
Sender* Engine::connect(const void* handle, const void* owner) {
  const Handle read = Handle::read(handle);
  std::unique_lock lock(exclusive_, std::try_to_lock);
  if (!lock) return nullptr;
  return locked(std::move(lock), [&] {
    poll();
    lock_.pause();
    return DeviceContext::connect(read, owner);
  });
}

Receiver* Engine::accept(Listener& listener) {
  std::unique_lock lock(exclusive_, std::try_to_lock);
  if (!lock) return nullptr;
  return locked(std::move(lock), [&] {
    poll();
    return DeviceContext::accept(listener);
  });
}

void Engine::close(Listener& listener) {
  locked(enter(), [&] { DeviceContext::close(listener); });
}

void Engine::close(Connection& connection) {
  Regions left_registered;
  locked(enter(), [&] {
    if (auto entry = regions_.extract(&connection)) left_registered = std::move(entry.mapped());
    DeviceContext::close(connection);
  });
}

Region& Engine::register_memory(Connection& connection, const Memory& memory) {
  if (memory.on_gpu && !identity().gpu_memory)
    throw Error(Fault::argument, "{} cannot reach GPU memory; register host memory, as the device's properties ask",
                identity().name());
  std::unique_ptr<Region> region = transport().register_memory(memory);
  const auto lock = enter();
  const Region* key = region.get();
  return *(regions_[&connection][key] = std::move(region));
}

void Engine::deregister(Connection& connection, Region& region) {
  Regions::node_type released;
  locked(enter(), [&] {
    released = regions_[&connection].extract(&region);
    if (!released) throw Error(Fault::argument, "deregMr was given a handle that is not registered with this comm");
    connection.release(region);
  });
}

template <class End, class Post>
Request* Engine::post(End& end, Post attempt) {
  const auto lock = try_enter();
  if (!lock) return nullptr;
  Request* request = attempt();
  just_posted_ = request != nullptr;
  // A refused post may be the only call that NCCL repeats.
  if (request == nullptr) {
    end_burst(end);
    return nullptr;
  }
  // Where sends have been coming singly, one leaves at once. The time that this takes must not end its burst.
  const bool alone = std::is_same_v<End, Sender> && burst_sends_++ == 0 && sends_singly_;
  start(end, alone);
  if (alone) burst_began_ = read_clock();
  if constexpr (std::is_same_v<End, Sender>) end.report_to(profiler_);
  if (!burst_began_) burst_began_ = now();
  return request;
}

void Engine::end_burst(Connection& connection) {
  burst_began_.reset();
  if (burst_sends_ > 0) sends_singly_ = std::exchange(burst_sends_, 0) == 1 && config().gather_time > Duration();
  poll(connection);
}

Request* Engine::send(Sender& sender, std::span<std::byte> message, int tag, const Region* region, void* profiled) {
  if (profiler_ == nullptr) profiled = nullptr;
  return post(sender, [&] {
    if (!sender.has_grant()) expect_frames(sender);
    return sender.send(message, tag, region, profiled);
  });
}

Request* Engine::receive(Receiver& receiver, std::span<const Receiver::Posted> group) {
  return post(receiver, [&] { return receiver.receive(group); });
}

bool Engine::test(Request& request, int* sizes) {
  const std::unique_lock lock(lock_, std::try_to_lock);
  if (!lock) return false;
  const bool done = advance(request, sizes);
  if (profiler_ != nullptr && request.connection->sends())
    static_cast<Sender*>(request.connection)->report_to(profiler_);
  return done;
}

bool Engine::advance(Request& request, int* sizes) {
  Connection& connection = *request.connection;
  if (connection.finish(request, sizes)) return true;
  const bool after_post = std::exchange(just_posted_, false);
  if (!shares_poll(connection)) {
    set_time(read_clock());
    // NCCL tests after each post. Until it tests twice running, more posts may follow, and can share a frame.
    if (after_post && now() - *burst_began_ < config().gather_time) return false;
    end_burst(connection);
  }
  if (connection.finish(request, sizes)) return true;
  connection.raise_failure(request);
  return false;
}

}  // namespace braid::abi
