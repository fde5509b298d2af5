// A libFuzzer target for all that a context reads from others: handles, control messages and frames.
//
// The input is lines. One that starts with H is a handle, G a handshake, F a frame and T an immediate, all in hex. W
// lets time pass. Any other is a line of the control link. All come from a peer that is connected in both directions.
#include <algorithm>
#include <charconv>
#include <cstring>
#include <set>
#include <stdexcept>

#include "base/text.h"
#include "control/codec.h"
#include "core/session/device_context.h"

namespace braid {
namespace {

constexpr uint64_t kPeer = 2;
constexpr uint64_t kSession = 7;
constexpr LinkId kLink = 1;

std::vector<std::byte> from_hex(std::string_view text) {
  std::vector<std::byte> bytes;
  for (; text.size() >= 2; text.remove_prefix(2)) {
    uint8_t value = 0;
    std::from_chars(text.data(), text.data() + 2, value, 16);
    bytes.push_back(std::byte{value});
  }
  return bytes;
}

/// `value`, with as much of it replaced as there are bytes.
template <class T>
T overlaid(T value, Bytes bytes) {
  std::copy_n(bytes.data(), std::min(bytes.size(), sizeof value), reinterpret_cast<std::byte*>(&value));
  return value;
}

/// What the context's transport and control link know. They take every post, and send nothing anywhere.
struct Outside {
  std::set<LinkId> links;
  LinkId last_link = kLink;
  ControlEvents* control = nullptr;
  Arrivals* arrivals = nullptr;
  PathEvents* rail = nullptr;
  uint64_t session = 0;
};

struct NullPath final : Path {
  NullPath(Outside& world, PathEvents& listener) : outside(world), events(listener) {}
  ~NullPath() override {
    if (outside.rail == &events) outside.rail = nullptr;
  }
  PathAddress address() const override { return {1}; }
  void connect(const PathAddress& /*peer*/) override {}
  bool send_frame(Bytes /*frame*/, uint32_t /*cookie*/) override { return true; }
  bool send_chunk(const Chunk& /*chunk*/) override { return true; }
  bool receive_chunk(const Chunk& /*chunk*/) override { return true; }
  void fence() override {}

  Outside& outside;
  PathEvents& events;
};

struct NullPort final : Transport {
  explicit NullPort(Outside& world) : outside(world) {}
  std::unique_ptr<Path> open_path(Path::Role role, size_t /*nic*/, size_t /*index*/, PathEvents& events) override {
    if (role == Path::Role::notes) outside.rail = &events;
    return std::make_unique<NullPath>(outside, events);
  }
  std::unique_ptr<Region> register_memory(const Memory& /*memory*/) override { return {}; }
  void poll(Arrivals& arrivals) override { outside.arrivals = &arrivals; }

  Outside& outside;
};

struct NullControl final : Control {
  explicit NullControl(Outside& world) : outside(world) {}
  std::vector<SocketAddress> addresses() const override { return {{}}; }
  LinkId dial(const std::optional<OwnAddress>& /*source*/, const SocketAddress& /*address*/,
              const Handshake& /*handshake*/) override {
    return ++outside.last_link;
  }
  void send(LinkId link, const ControlPacket& packet) override {
    if (link == kLink) outside.session = packet.session;
  }
  void check(LinkId /*link*/) override {}
  void close(LinkId link) override { outside.links.erase(link); }
  bool poll(ControlEvents& events, Time /*now*/) override {
    outside.control = &events;
    return false;
  }

  Outside& outside;
};

class Run {
 public:
  explicit Run(Mover mover)
      : context_(identity(1, mover),
                 {.note_ring_bytes = 80 << 10, .unexpected_blocks = 4, .peer_timeout = Duration(1L << 32)},
                 std::make_unique<NullPort>(outside_), std::make_unique<NullControl>(outside_)) {
    context_.serve();
    Handle handle;
    Listener& listener = context_.listen(handle);
    greet(kLink, {.from_context = kPeer, .from_session = kSession});
    tell({kSession, 0, 0, message::Hello{identity(kPeer, mover), {{}}}});
    tell({kSession, 1, 0, message::RailEnd{0, 1, {1}}});
    tell({kSession, 2, 0, message::Connect{handle.token, 0}});
    const std::array<uint64_t, 2> answer{outside_.session, 1};
    outside_.rail->on_frame(std::as_bytes(std::span(answer)));
    handle.context = kPeer;
    context_.connect(handle);
    tell({kSession, 3, 0, message::Accept{1, 0}});

    Sender* sender = context_.connect(handle);
    Receiver* receiver = context_.accept(listener);
    if (sender == nullptr || receiver == nullptr) throw std::logic_error("the peer did not connect");
    region_.memory = memory_;
    for (const size_t size : {8, 3000, 100'000}) sender->send(region_.memory.first(size), 0, &region_);
    // At the very end, so that a write past it is caught.
    const std::array<Receiver::Posted, 2> group{{{region_.memory.last(16), 0, &region_}, {{}, 1, nullptr}}};
    receiver->receive(group);
    context_.serve();
  }

  void take(std::string_view line) {
    const std::vector<std::byte> bytes = from_hex(line.substr(line.empty() ? 0 : 1));
    if (line.starts_with('H')) connect(overlaid(Handle(), bytes));
    if (line.starts_with('G')) greet(++outside_.last_link, overlaid(Handshake(), bytes));
    if (line.starts_with('F') && outside_.rail != nullptr) outside_.rail->on_frame(bytes);
    if (line.starts_with('T')) outside_.arrivals->on_written(overlaid(uint32_t{0}, bytes), 0, bytes.size());
    if (line.starts_with('W')) context_.set_time(context_.now() + std::chrono::milliseconds(100));
    if (const auto packet = control::decode(line)) tell(*packet);
    context_.serve();
  }

 private:
  static Identity identity(uint8_t id, Mover mover) {
    return {id, "host", "eth", "null", mover, 1024, {{"eth", {id}}}};
  }

  void greet(LinkId link, const Handshake& handshake) {
    outside_.links.insert(link);
    outside_.control->on_handshake(link, handshake);
  }

  void tell(const ControlPacket& packet) const {
    if (outside_.links.contains(kLink)) outside_.control->on_packet(kLink, packet);
  }

  // Once as it came, and once with its checksum put right.
  void connect(Handle handle) {
    for (int pass = 0; pass < 2; ++pass, handle.write(&handle)) {
      try {
        context_.connect(Handle::read(&handle));
      } catch (const Error&) {
        continue;
      }
    }
  }

  std::vector<std::byte> memory_ = std::vector<std::byte>(100'000);
  Region region_;
  Outside outside_;
  DeviceContext context_;
};

}  // namespace
}  // namespace braid

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace braid;
  Run run(size % 2 == 0 ? Mover::write : Mover::tagged);
  for (const std::string& line : split({reinterpret_cast<const char*>(data), size}, '\n')) run.take(line);
  return 0;
}
