#include "cli/driver/comm.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/format.h"
#include "cli/driver/guarded.h"
#include "cli/driver/outcome.h"
#include "cli/driver/plugin_log.h"

namespace braid::cli {
namespace {

constexpr int kUnwritten = -0x5EED;

std::string result_name(int result) {
  constexpr const char* kNames[] = {"ncclSuccess",       "ncclUnhandledCudaError", "ncclSystemError",
                                    "ncclInternalError", "ncclInvalidArgument",    "ncclInvalidUsage",
                                    "ncclRemoteError"};
  return result >= 0 && result < std::ssize(kNames) ? kNames[result] : formatted("error {}", result);
}

/// NCCL leaves an old value in *request, so a plugin must overwrite it even to refuse.
template <typename Post>
void* posted(const char* function, Post post) {
  static char stale;
  void* request = &stale;
  require_success(post(&request), function);
  require(request != &stale, "{} left *request as it was; it must write a request or NULL", function);
  return request;
}

void hint_unknown_traffic(Context& context) {
  constexpr braid_net_flow_attr kUnknown{-1, -1, -1, -1};
  braid_net_attr attr{kUnknown, kUnknown, ~0U, ~0U, ~0U};
  context.net.set_net_attr(context.raw, &attr);
}

}  // namespace

void require_success(int result, const char* function) {
  if (result == BRAID_NCCL_SUCCESS) return;
  const std::string warning = plugin_log_summary().last_warning;
  if (warning.empty()) fail("{} returned {} with no warning; --verbose may show why", function, result_name(result));
  fail("{} returned {} after the warning \"{}\"", function, result_name(result), warning);
}

Context::Context(Net& table, int traffic_class) : net(table), config{traffic_class} {
  note_step("initialising");
  // NCCL's config is on its stack. Ours is revoked, so that a plugin that keeps the pointer faults.
  auto* lent = new (lent_config_.bytes().data()) braid_net_config(config);
  require_success(net.init(&raw, kCommId, lent, plugin_log), "init");
  lent_config_.revoke();
  require(devices() > 0, "init succeeded, but there is no device; --verbose may show why");
}

Context::~Context() {
  note_step("finalising");
  require_success(net.finalize(raw), "finalize");
}

int Context::devices() const {
  int count = 0;
  require_success(net.devices(&count), "devices");
  return count;
}

Properties Context::properties(int device, unsigned char fill) const {
  if (device >= devices()) {
    throw BadInput(formatted("there is no device {}; give --device a number below {}", device, devices()));
  }
  Properties properties{};
  require_success(net.get_properties(device, &properties, fill), "getProperties");
  return properties;
}

Comm::~Comm() {
  note_step("closing a connection");
  if (end_ == End::send) {
    require_success(net.close_send(raw), "closeSend");
  } else {
    require_success(net.close_recv(raw), "closeRecv");
  }
}

void* Comm::isend(const Part& part) const {
  return posted("isend", [&](void** request) { return net.isend(raw, part, request); });
}

void* Comm::irecv(std::span<const Part> parts, bool of_lines) const {
  return posted("irecv", [&](void** request) {
    void* const hint = of_lines && net.version() >= 9 ? reinterpret_cast<void*>(1) : *request;
    void* const before = std::exchange(*request, hint);
    const int result = net.irecv(raw, parts, request);
    if (*request == hint) *request = before;
    return result;
  });
}

// NCCL has cleared *request by then.
void* Comm::iflush(std::span<const Part> parts) const {
  void* request = nullptr;
  require_success(net.iflush(raw, parts, &request), "iflush");
  return request;
}

void Comm::flush(std::span<const Part> parts) const {
  if (void* request = iflush(parts)) poll_until("flushing", [&] { return test(request, {}); });
}

bool Comm::test(void* request, std::span<int> sizes) const {
  int done = kUnwritten;
  std::array<int, 2 * kMaxGroup> written;
  written.fill(kUnwritten);
  require_success(net.test(request, &done, sizes.empty() ? nullptr : written.data()), "test");
  require(done != kUnwritten, "test did not set *done");
  if (!done) return false;
  require(written[sizes.size()] == kUnwritten, "test wrote more than the {} sizes of its request", sizes.size());
  std::copy_n(written.begin(), sizes.size(), sizes.begin());
  note_progress();
  return true;
}

Listener::Listener(Context& context, int device) : context_(context) {
  Guarded<Handle> filled;
  require_success(context.net.listen(context.raw, device, filled.value.data(), &raw), "listen");
  require(filled.intact(), "listen wrote beyond the {} bytes of its handle", handle.size());
  require(raw != nullptr, "listen succeeded, but gave no comm");
  handle = filled.value;
}

Listener::~Listener() { require_success(context_.net.close_listen(raw), "closeListen"); }

std::unique_ptr<Comm> Listener::try_accept() {
  void* comm = nullptr;
  hint_unknown_traffic(context_);
  require_success(context_.net.accept(raw, &comm, &device_handle_), "accept");
  return comm ? std::make_unique<Comm>(context_.net, comm, Comm::End::receive) : nullptr;
}

std::unique_ptr<Comm> Dialer::try_connect() {
  void* comm = nullptr;
  hint_unknown_traffic(context_);
  require_success(context_.net.connect(context_.raw, device_, &context_.config, handle_.data(), &comm, device_handle),
                  "connect");
  return comm ? std::make_unique<Comm>(context_.net, comm, Comm::End::send) : nullptr;
}

Registration::Registration(const Comm& comm, Bytes bytes) : comm_(comm) {
  require_success(comm.net.reg_mr(comm.raw, bytes.data(), bytes.size(), BRAID_NCCL_PTR_HOST, &mhandle_), "regMr");
}

Registration::Registration(const Comm& comm, Bytes bytes, OnGpu how) : comm_(comm) {
  if (how.dmabuf < 0) {
    require_success(comm.net.reg_mr(comm.raw, bytes.data(), bytes.size(), BRAID_NCCL_PTR_CUDA, &mhandle_),
                    "regMr of GPU memory");
  } else {
    require_success(comm.net.reg_mr_dmabuf(comm.raw, bytes.data(), bytes.size(), how.offset, how.dmabuf, &mhandle_),
                    "regMrDmaBuf");
  }
}

Registration::~Registration() { require_success(comm_.net.dereg_mr(comm_.raw, mhandle_), "deregMr"); }

CommPair establish(Dialer& dialer, Listener& listener) {
  CommPair pair;
  poll_until("connecting", [&] {
    if (!pair.send) pair.send = dialer.try_connect();
    if (!pair.receive) pair.receive = listener.try_accept();
    return pair.send && pair.receive;
  });
  return pair;
}

CommPair connect_to_self(Context& context, int device) {
  Listener listener(context, device);
  Dialer dialer(context, device, listener.handle);
  return establish(dialer, listener);
}

}  // namespace braid::cli
