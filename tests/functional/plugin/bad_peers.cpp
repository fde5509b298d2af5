// Bad input from or about a peer gives a one-line error, and harms no other connection.
#include <sys/socket.h>

#include <bit>
#include <cerrno>

#include "base/descriptor.h"
#include "core/session/handle.h"
#include "functional/harness/bystanders.h"
#include "functional/harness/rank.h"
#include "suite.h"

namespace braid::test {
namespace {

/// One rank of a pair, with traffic to the other.
struct Scene {
  Scene(const cli::Channel& other, bool first) : peer(other), leads(first) {}

  /// What connect returns in the end for a handle that must not lead to a connection.
  int refusal_of(cli::Handle handle) {
    int result = 0;
    bystanders.run_until("connect to fail", [&] {
      void* comm = nullptr;
      void* device_handle = nullptr;
      result = rank.net->connect(rank.context.raw, 0, &rank.context.config, handle.data(), &comm, &device_handle);
      expect(comm == nullptr, "connect accepted a bad handle");
      return result != BRAID_NCCL_SUCCESS;
    });
    return result;
  }

  void expect_refusal(const cli::Handle& handle, int wanted, std::initializer_list<std::string_view> words) {
    const int result = refusal_of(handle);
    expect_one_warning(words);
    expect(result == wanted, "connect returned {}, not {}", result, wanted);
  }

  const cli::Channel& peer;
  const bool leads;
  Rank rank;
  Bystanders bystanders{rank.context, peer, leads};
};

/// Afterwards the old connections must carry on, and a new one must work.
void run_scene(const std::function<void(Scene&)>& mishap) {
  // A busy machine must not add a warning of a stall.
  setenv("BRAID_PATH_TIMEOUT", "10s", 1);
  run_pair([&](const cli::Channel& peer, bool leads) {
    Scene scene(peer, leads);
    mishap(scene);
    scene.bystanders.finish();
    finish(Stream(connect(scene.rank.context, peer, leads), 200'000, 2));
    peer.meet();
    expect_no_warning();
  });
}

/// The leader gets the handle of a listener that the other rank keeps open.
void run_with_handle(const std::function<void(Scene&, Handle)>& mishap) {
  run_scene([&](Scene& scene) {
    const cli::Listener listener(scene.rank.context, 0);
    const auto handle = std::bit_cast<Handle>(scene.peer.swap(listener.handle));
    if (scene.leads) mishap(scene, handle);
    scene.bystanders.meet();
  });
}

/// With a checksum that fits its new contents.
cli::Handle resealed(const Handle& handle) {
  cli::Handle bytes;
  handle.write(bytes.data());
  return bytes;
}

/// Something other than this release of braid, on the control port that a handle names.
class Stranger {
 public:
  explicit Stranger(const Handle& handle) {
    sockaddr_storage address{};
    const socklen_t length = to_sockaddr(handle.addresses[0], address);
    socket_ = Descriptor(::socket(address.ss_family, SOCK_STREAM, 0));
    expect(::connect(socket_.get(), reinterpret_cast<sockaddr*>(&address), length) == 0, "the control port is closed");
  }

  void say(std::span<const std::byte> bytes) const {
    expect(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0, "the control port takes no bytes");
  }
  void say(std::string_view text) const { say(std::as_bytes(std::span(text))); }
  void say(const Handshake& handshake) const { say(std::as_bytes(std::span(&handshake, 1))); }

  /// Returns how many bytes the listener sent first.
  size_t await_hangup(Bystanders& bystanders) const {
    size_t heard = 0;
    bystanders.run_until("the listener to hang up", [&] {
      char block[512];
      const ssize_t got = ::recv(socket_.get(), block, sizeof block, MSG_DONTWAIT);
      if (got > 0) heard += got;
      return got == 0 || (got < 0 && errno != EAGAIN);
    });
    return heard;
  }

 private:
  Descriptor socket_;
};

TEST_EACH(oversize_send_fails_both_ends_of_its_connection_only, kModes) {
  use_mode(_i);
  run_scene([](Scene& scene) {
    constexpr std::pair<size_t, size_t> kSizes[] = {{65, 64}, {1 << 20, 64}, {(1 << 20) + 1, 1 << 20}};
    for (const auto& [sent, room] : kSizes) {
      Stream stream(connect(scene.rank.context, scene.peer, scene.leads), scene.leads ? sent : room);
      stream.may_fail = true;
      scene.bystanders.run_until("the oversize send to fail", [&] { return stream.step(); });
      expect(scene.leads || stream.done() == 0, "a receive of {} bytes took a send of {}", room, sent);
      // Small sends that followed it may have been reported done before word of the failure came back.
      if (scene.leads) forget_warnings("reported sent are dropped");
      expect_one_warning({formatted("send of {} bytes", sent), formatted("receive of {};", room), " -> "});
      scene.bystanders.meet();
    }
  });
}

// The addresses stay the listener's, so that a plugin that takes one of these handles dials nobody else.
TEST(garbage_handle_is_refused) {
  run_with_handle([](Scene& scene, Handle real) {
    std::array<cli::Handle, 3> garbage{};
    garbage[1].fill(std::byte{0xff});
    cli::fill_pattern(garbage[2], 1);
    for (const cli::Handle& bytes : garbage) {
      auto handle = std::bit_cast<Handle>(bytes);
      handle.addresses.fill(real.addresses[0]);
      scene.expect_refusal(std::bit_cast<cli::Handle>(handle), BRAID_NCCL_INVALID_USAGE, {"not made by braid"});
    }

    real.addresses.fill(real.addresses[0]);
    for (const size_t offset : {offsetof(Handle, version), offsetof(Handle, address_count), offsetof(Handle, context),
                                offsetof(Handle, token), offsetof(Handle, host), offsetof(Handle, checksum)}) {
      cli::Handle damaged = resealed(real);
      damaged[offset] ^= std::byte{2};
      scene.expect_refusal(damaged, BRAID_NCCL_INVALID_ARGUMENT, {"damaged"});
    }
    for (const uint16_t count : {0, 5}) {
      real.address_count = count;
      scene.expect_refusal(resealed(real), BRAID_NCCL_INVALID_ARGUMENT, {"damaged"});
    }
  });
}

TEST(handle_of_a_closed_listener_is_refused) {
  run_scene([](Scene& scene) {
    const cli::Handle closed = cli::Listener(scene.rank.context, 0).handle;
    const cli::Handle stale = scene.peer.swap(closed);
    scene.expect_refusal(stale, BRAID_NCCL_REMOTE_ERROR, {"stale", std::bit_cast<Handle>(stale).host.text()});
  });
}

TEST(handle_whose_port_has_passed_to_another_process_is_refused) {
  run_with_handle([](Scene& scene, Handle handle) {
    ++handle.context;
    ++handle.token;
    scene.expect_refusal(resealed(handle), BRAID_NCCL_REMOTE_ERROR, {"stale", to_text(handle.addresses[0])});
  });
}

TEST(handle_of_a_process_that_has_gone_is_refused) {
  run_with_handle([](Scene& scene, Handle handle) {
    // A port that is bound but not listening refuses like a free one, and nobody else can take it.
    sockaddr_storage storage{};
    auto* address = reinterpret_cast<sockaddr*>(&storage);
    socklen_t length = to_sockaddr({handle.addresses[0].ip}, storage);
    const Descriptor held(::socket(storage.ss_family, SOCK_STREAM, 0));
    expect(::bind(held.get(), address, length) == 0 && ::getsockname(held.get(), address, &length) == 0, "no port");
    handle.addresses.fill(from_sockaddr(*address));
    handle.context = ~handle.context;
    scene.expect_refusal(resealed(handle), BRAID_NCCL_REMOTE_ERROR, {"stale", to_text(handle.addresses[0])});
  });
}

TEST(connecting_to_another_wire_version_names_both_versions) {
  run_with_handle([](Scene& scene, Handle handle) {
    // The listener does not know this context, so it hangs up on the handshake, as another release would.
    ++handle.context;
    ++handle.version;
    handle.host = ShortName::of("newer-host");
    scene.expect_refusal(resealed(handle), BRAID_NCCL_INVALID_USAGE,
                         {formatted("wire versions {} and {}", kWireVersion, handle.version), "newer-host"});
  });
}

TEST(accepting_another_wire_version_names_both_versions) {
  run_scene([](Scene& scene) {
    const cli::Listener listener(scene.rank.context, 0);
    const auto handle = std::bit_cast<Handle>(listener.handle);
    const Stranger newer(handle);
    newer.say(Handshake{.version = kWireVersion + 1,
                        .to_context = handle.context,
                        .from_context = 1,
                        .token = handle.token,
                        .host = ShortName::of("newer-host")});
    int result = 0;
    scene.bystanders.run_until("accept to fail", [&] {
      void* comm = nullptr;
      void* device_handle = nullptr;
      result = scene.rank.net->accept(listener.raw, &comm, &device_handle);
      return result != BRAID_NCCL_SUCCESS || comm != nullptr;
    });
    expect(result == BRAID_NCCL_INVALID_USAGE, "accept returned {}", result);
    expect_one_warning({formatted("wire versions {} and {}", kWireVersion, kWireVersion + 1), "newer-host"});
    newer.await_hangup(scene.bystanders);
  });
}

TEST(listener_ignores_strangers) {
  run_scene([](Scene& scene) {
    cli::Listener listener(scene.rank.context, 0);
    const auto handle = std::bit_cast<Handle>(listener.handle);
    const Stranger silent(handle);
    const Stranger unfinished(handle);
    unfinished.say("GET / HTTP/1.0\r\n\r\n");
    Stranger(handle).say("gone at once");

    const auto expect_no_answer = [&](const auto& words) {
      const Stranger stranger(handle);
      stranger.say(words);
      expect(stranger.await_hangup(scene.bystanders) == 0, "the listener answered a stranger");
    };
    std::vector<std::byte> junk(32 << 10);
    cli::fill_pattern(junk, 1);
    expect_no_answer(junk);
    expect_no_answer(Handshake{.to_context = handle.context + 1, .from_context = 1, .token = handle.token});

    // One that knows the context, from another listener's handle, cannot fail this listener.
    const Stranger acquaintance(handle);
    acquaintance.say(Handshake{.to_context = handle.context, .from_context = 1, .token = handle.token + 1});
    acquaintance.say(junk);
    acquaintance.await_hangup(scene.bystanders);

    expect(listener.try_accept() == nullptr, "a stranger was accepted");
    scene.bystanders.meet();
    cli::Dialer dialer(scene.rank.context, 0, scene.peer.swap(listener.handle));
    cli::CommPair pair = cli::establish(dialer, listener);
    finish(Stream({std::move(pair.send), true}, 300'000, 2), Stream({std::move(pair.receive), false}, 300'000, 2));
  });
}

}  // namespace
}  // namespace braid::test
