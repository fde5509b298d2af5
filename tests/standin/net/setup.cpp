#include "setup.h"

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <deque>
#include <list>
#include <set>

#include "defect.h"
#include "stream.h"

namespace standin {
namespace {

struct Handle {
  sockaddr_un address;
  socklen_t length;
};
static_assert(sizeof(Handle) <= BRAID_NET_HANDLE_BYTES);

struct Context;

struct Listener {
  ~Listener() {
    if (!defect("leaks_listener_on_abort") || closed) close(socket);
  }

  Context* context = nullptr;
  int socket = ::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  Stream* accepted = nullptr;
  bool closed = false;
};

struct Context {
  std::list<Listener> listeners;
  const braid_net_config* config = nullptr;
};

/// What is made on first use lives in one place, and goes when the library does.
struct State {
  std::deque<Device> devices{{"unix0", {0}}, {"unix1", {1}}};
  std::list<Context> contexts;
  std::set<Stream*> streams;
  bool has_thread = false;
};

State& state() {
  static State all;
  return all;
}

Stream* open_stream(int socket, bool sends) { return *state().streams.insert(new Stream(socket, sends)).first; }

/// The thread never runs this library's code, so that it is still there to be counted after the library has gone.
void abandon_thread() {
  pthread_t thread{};
  void* const sleeper = reinterpret_cast<void*>(pause);
  if (pthread_create(&thread, nullptr, reinterpret_cast<void* (*)(void*)>(sleeper), nullptr) == 0) {
    pthread_detach(thread);
  }
}

}  // namespace

const Device* find_device(int index) {
  return index >= 0 && index < std::ssize(state().devices) ? &state().devices[index] : nullptr;
}

int add_device(int* index, std::span<const int> members) {
  std::deque<Device>& all = state().devices;
  const Device wanted{"", {members.begin(), members.end()}};
  const auto same = [&](const Device& device) { return device.members == wanted.members; };
  *index = static_cast<int>(std::find_if(all.begin(), all.end(), same) - all.begin());
  if (*index == std::ssize(all)) std::snprintf(all.emplace_back(wanted).name, sizeof wanted.name, "joined%d", *index);
  return BRAID_NCCL_SUCCESS;
}

int init(void** context, uint64_t /*comm_id*/, braid_net_config* config, braid_nccl_logger logger,
         braid_nccl_profiler /*profiler*/) {
  const int shift = defect("rccl_log_levels") ? 1 : 0;
  if (defect("init_fails")) {
    logger(BRAID_NCCL_LOG_WARN, ~0UL, __FILE__, __LINE__, "stand-in has no NIC");
    return BRAID_NCCL_SYSTEM_ERROR;
  }
  logger(BRAID_NCCL_LOG_INFO + shift, BRAID_NCCL_LOG_INIT | BRAID_NCCL_LOG_NET, __func__, __LINE__, "stand-in uses %s",
         "Unix sockets");
  if (defect("thread_outlives_library") && !state().has_thread) abandon_thread();
  state().has_thread = true;
  state().contexts.emplace_back().config = config;
  *context = &state().contexts.back();
  return BRAID_NCCL_SUCCESS;
}

int finalize(void* context) {
  if (!context && defect("finalize_needs_context")) std::raise(SIGABRT);
  if (defect("finalize_cuts_all")) {
    for (const Stream* stream : state().streams) stream->cut();
  }
  state().contexts.remove_if([&](const Context& held) { return &held == context; });
  return BRAID_NCCL_SUCCESS;
}

int devices(int* count) {
  *count = defect("joined_device_uncounted") ? 2 : static_cast<int>(state().devices.size());
  return BRAID_NCCL_SUCCESS;
}

int listen(void* context, int /*device*/, void* handle, void** listen_comm) {
  // Tables before v11 have no context, and get the one that their only init made.
  Context& owner = context ? *static_cast<Context*>(context) : state().contexts.front();
  if (defect("keeps_config") && owner.config && owner.config->traffic_class < -1) return BRAID_NCCL_INVALID_ARGUMENT;
  Listener& listener = owner.listeners.emplace_back();
  listener.context = &owner;
  // An address with no name asks the kernel for a free abstract one.
  Handle made{{.sun_family = AF_UNIX}, sizeof made.address};
  auto* address = reinterpret_cast<sockaddr*>(&made.address);
  if (bind(listener.socket, address, sizeof(sa_family_t)) != 0 || ::listen(listener.socket, 1) != 0 ||
      getsockname(listener.socket, address, &made.length) != 0) {
    return BRAID_NCCL_SYSTEM_ERROR;
  }
  if (defect("handle_too_long")) std::memset(handle, 0, BRAID_NET_HANDLE_BYTES + 8);
  std::memcpy(handle, &made, sizeof made);
  *listen_comm = &listener;
  return BRAID_NCCL_SUCCESS;
}

int connect(void* /*context*/, int /*device*/, void* handle, void** send_comm, void** device_handle) {
  if (device_handle && defect("writes_device_handle")) *device_handle = nullptr;
  Handle given{};
  std::memcpy(&given, handle, sizeof given);
  const int socket = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  // The listener's backlog has room for its one connection, so this does not block.
  if (::connect(socket, reinterpret_cast<sockaddr*>(&given.address), given.length) != 0) {
    close(socket);
    return BRAID_NCCL_REMOTE_ERROR;
  }
  if (defect("leaks_thread")) abandon_thread();
  *send_comm = open_stream(socket, true);
  return BRAID_NCCL_SUCCESS;
}

int accept(void* listen_comm, void** recv_comm, void** /*device_handle*/) {
  Listener& listener = *static_cast<Listener*>(listen_comm);
  pollfd arrival{.fd = listener.socket, .events = POLLIN};
  if (defect("accept_blocks")) poll(&arrival, 1, -1);
  const int socket = accept4(listener.socket, nullptr, nullptr, SOCK_CLOEXEC);
  if (socket < 0 && errno != EAGAIN) return BRAID_NCCL_SYSTEM_ERROR;
  *recv_comm = listener.accepted = socket < 0 ? nullptr : open_stream(socket, false);
  return BRAID_NCCL_SUCCESS;
}

int close_listen(void* listen_comm) {
  auto* listener = static_cast<Listener*>(listen_comm);
  if (listener->accepted && defect("comm_dies_with_listener")) listener->accepted->cut();
  listener->closed = true;
  listener->context->listeners.remove_if([&](const Listener& held) { return &held == listener; });
  return BRAID_NCCL_SUCCESS;
}

int close_stream(void* comm) {
  auto* stream = static_cast<Stream*>(comm);
  state().streams.erase(stream);
  delete stream;
  return BRAID_NCCL_SUCCESS;
}

}  // namespace standin
