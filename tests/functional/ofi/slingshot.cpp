// The faults that Slingshot's real provider has shown.
#include "functional/ofi/slingshot.h"

#include <linux/capability.h>
#include <sys/syscall.h>

#include <deque>

#include "cli/driver/outcome.h"
#include "functional/harness/abort_in_turn.h"
#include "functional/ofi/host.h"

namespace braid::test {
namespace {

using fake::EndpointRecord;

constexpr std::array kMatchers{kCxi, kCxiOutOfEntries, kCxiInSoftware};

void prepare(const Fabric& matcher, const char* nics) {
  export_all(on_fabric(matcher, nics, {{"BRAID_PATH_TIMEOUT", "4s"}}));
  send_all_as_chunks();
}

TEST_EACH(abort_waits_for_a_receive_that_the_nic_is_filling, kMatchers.size()) {
  prepare(kMatchers[_i], "a;b");
  run_alone([] {
    abort_under_stalled_pulls(
        [](bool stalled) { fake::set_link("a", stalled ? fake::Link::no_pulls : fake::Link::up); }, 1s);
    expect(total(&EndpointRecord::abandoned) == 0, "an endpoint was closed while the NIC was filling a receive");
  });
}

TEST_EACH(memory_that_the_nic_may_yet_fill_is_not_given_back, kMatchers.size()) {
  prepare(kMatchers[_i], "a;b");
  run_alone_with({{"BRAID_PATH_TIMEOUT", "1s"}, {"BRAID_PEER_TIMEOUT", "2s"}}, [] {
    Rank rank("");
    const Link link(rank.context);
    const cli::Pages memory(kGpuBytes);
    cli::Part room{memory.bytes().data(), kGpuBytes};
    const cli::Comm& in = *link.in.comm;
    cli::require_success(in.net.reg_mr(in.raw, room.data, kGpuBytes, BRAID_NCCL_PTR_HOST, &room.mhandle), "regMr");
    Stream sends(link.out, kGpuBytes, 1);
    sends.may_fail = true;
    fake::set_link("a", fake::Link::no_pulls);
    void* receive = nullptr;
    wait_for("the match", [&] {
      if (receive == nullptr) receive = in.irecv({&room, 1});
      expect(receive == nullptr || !in.test(receive, {}), "the pull was not stalled, so this proves nothing");
      sends.step();
      return total(&EndpointRecord::pulled) > 0;
    });
    expect(in.net.dereg_mr(in.raw, room.mhandle) == BRAID_NCCL_SYSTEM_ERROR, "deregMr gave the memory back");
    expect(count_warnings("may yet write to its buffer") == 1, "the log does not say why");
  });
}

TEST_EACH(abort_loses_no_short_message_of_another_connection, kMatchers.size()) {
  prepare(kMatchers[_i], "a;b");
  run_alone([] { abort_beside_traffic(3); });
}

TEST_EACH(message_that_was_reported_sent_outlives_its_sender, 2 * kMatchers.size()) {
  prepare(kMatchers[_i / 2], "a");
  end_after_sending(_i % 2 == 0 ? 100 : 400'000);
}

TEST(communicator_closes_while_it_moves_to_software_matching) {
  prepare(kCxiOutOfEntries, "a");
  run_alone(close_young_communicators);
}

TEST_EACH(endpoint_is_closed_with_no_receive_that_a_late_frame_could_meet, kMatchers.size() + 1) {
  prepare(_i == kMatchers.size() ? kCxiWrites : kMatchers[_i], "a;b");
  // A busy machine must not pass for a dead link.
  ::setenv("BRAID_PATH_TIMEOUT", "100s", 1);
  run_alone([] {
    const Rank rank("");
    {
      cli::Context context(*rank.net);
      Link(context).move(kGpuBytes, 1);
    }
    wait_for("the close", [] { return std::ranges::all_of(fake::endpoints(), &EndpointRecord::closed); });
    expect(total(&EndpointRecord::left_posted) == 0, "{} receives were left", total(&EndpointRecord::left_posted));
  });
}

// The real provider ends the process whose message meets an endpoint that is being closed.
TEST(peer_sends_nothing_once_the_other_end_has_begun_to_close) {
  prepare(kCxi, "a");
  ::setenv("BRAID_PATH_TIMEOUT", "200ms", 1);
  run_pair([](const cli::Channel& peer, bool leaves) {
    const Rank rank("");
    std::optional<cli::Context> context(*rank.net);
    std::optional<Stream> stream(std::in_place, connect(*context, peer, leaves), kGpuBytes, 1);
    finish(*stream);
    stream->limit = 2;
    stream->may_fail = true;
    if (leaves) {
      stream.reset();
      context.reset();
      return peer.meet();
    }
    stream->step();
    peer.meet();
    const uint64_t posts = total(&EndpointRecord::posts);
    finish(*stream);
    expect(stream->error() == BRAID_NCCL_REMOTE_ERROR, "the result is {}", stream->error());
    expect(total(&EndpointRecord::posts) == posts, "it sent {} more", total(&EndpointRecord::posts) - posts);
  });
}

TEST_EACH(ranks_abort_one_after_the_other_and_then_carry_on, kMatchers.size()) {
  prepare(kMatchers[_i], "a");
  abort_in_turn("", 3);
}

TEST(nic_without_a_vni_is_left_out) {
  run_alone_with(on_fabric(kCxi, "a vni=0;b;c"), [] {
    Rank rank("");
    Link(rank.context).move(kGpuBytes, 1);
    expect(total(&EndpointRecord::payload, "b") == kGpuBytes, "the first NIC with a VNI did not carry the message");
  });
}

TEST_EACH(provider_never_registers_its_buffers_with_the_gpu_unless_told_to, 3) {
  const Variables told{{"FI_CXI_DISABLE_HOST_REGISTER", "off"}};
  run_alone_with(on_fabric(kCxiInSoftware, "a;b", _i == 2 ? told : Variables()), [&] {
    if (_i > 0) start_libfabric();
    load_runtime(false);
    Rank rank("");
    GpuLink gpu(rank, {});
    // The second has a rendezvous only if braid could set the threshold.
    for (const size_t size : {size_t{8}, size_t{4000}, kGpuBytes}) {
      gpu.transfer(size);
      gpu.flush();
      expect(gpu.visible(), "{} bytes are wrong", size);
    }
    const uint64_t calls = total(&EndpointRecord::host_registers);
    expect((calls > 0) == (_i == 2), "the provider called the GPU's runtime {} times", calls);
  });
}

TEST_EACH(receives_leave_entries_to_others_where_only_the_nic_may_match, 2) {
  constexpr size_t kLinks = 90;
  run_alone_with(on_fabric(kCxi, "a;b"), [&] {
    start_libfabric();
    if (_i == 1) ::setenv("FI_CXI_RX_MATCH_MODE", "hybrid", 1);  // As NCCL does with a line of nccl.conf.
    Rank rank("");
    std::deque<Link> links;
    std::deque<Stream> streams;
    for (size_t i = 0; i < kLinks; ++i)
      streams.emplace_back(links.emplace_back(rank.context).in, 2000 + i, Stream::kDepth).step();
    for (size_t i = 0; i < kLinks; ++i) finish(streams[i], Stream(links[i].out, 2000 + i, Stream::kDepth));
    for (const EndpointRecord& endpoint : fake::endpoints())
      expect(endpoint.posted <= 512 + kLinks, "an endpoint held {} entries", endpoint.posted);
  });
}

TEST(ordinary_user_gets_the_monitor_that_root_does) {
  run_alone_with(on_fabric(kCxi, "a"), [] {
    ::unsetenv("FI_MR_CACHE_MONITOR");
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> sets{};
    ::syscall(SYS_capget, &header, sets.data());
    sets[0].effective &= ~(1U << CAP_SYS_PTRACE);
    expect(::syscall(SYS_capset, &header, sets.data()) == 0, "cannot drop the capability that userfaultfd looks for");
    constexpr int kUserModeOnly = 1;
    const bool allowed = ::syscall(SYS_userfaultfd, kUserModeOnly) >= 0 || ::syscall(SYS_userfaultfd, 0) >= 0;
    load_runtime(false);
    const Rank rank("");
    expect(fake::cxi_environment()["FI_MR_CACHE_MONITOR"] == (allowed ? "userfaultfd" : ""), "the monitor is wrong");
    expect(count_warnings("forbids userfaultfd") == (allowed ? 0 : 1), "the warning is wrong");
  });
}

TEST(communicator_takes_little_of_a_nic) {
  run_alone_with(on_fabric(kCxi, "a contiguous=512"), [] {
    Rank rank("");
    Link(rank.context, 0, 0).move(kGpuBytes, 1);
    uint64_t pinned = 0;
    for (const EndpointRecord& endpoint : fake::endpoints()) {
      pinned += endpoint.closed ? 0 : endpoint.pinned;
      expect(endpoint.posted <= 64, "an endpoint holds {} of the NIC's entries", endpoint.posted);
    }
    expect(pinned <= 48 << 20, "it pins {} MiB", pinned >> 20);
  });
}

// Eight ranks share the 511 endpoints of a NIC.
TEST(fifty_communicators_fit_an_eighth_of_a_nic_and_abort_alone) {
  run_alone_with(on_fabric(kCxi, "a endpoints=63; b endpoints=63"), [] {
    constexpr size_t kCount = 50;
    const Rank rank("");
    std::deque<cli::Context> contexts;
    std::deque<Link> links;
    while (links.size() < kCount) links.emplace_back(contexts.emplace_back(*rank.net)).move(100'000, 2);
    uint64_t pinned = 0;
    for (const EndpointRecord& endpoint : fake::endpoints())
      pinned += !endpoint.closed && endpoint.nic == "a" ? endpoint.pinned : 0;
    report(formatted("{} communicators pin {} MiB on a NIC", kCount, pinned >> 20));
    expect(pinned <= kCount * (16 << 20), "they pin {} MiB", pinned >> 20);

    // The last ones share their endpoints. NCCL may finalize an aborted one with all that it has still open.
    Stream out(links.back().out, kGpuBytes, 40);
    Stream in(links.back().in, kGpuBytes, 40);
    cli::Context& aborted = contexts.emplace_back(*rank.net);
    cli::Listener listener(aborted, 1);
    cli::Dialer dialer(contexts.front(), 0, listener.handle);
    const cli::CommPair left_open = cli::establish(dialer, listener);
    const cli::Buffer target(*left_open.receive, kGpuBytes);
    const cli::Part part = target.registration.part(target.bytes());
    cli::poll_until("irecv", [&] { return left_open.receive->irecv({&part, 1}) != nullptr; });
    cli::poll_until("some traffic", [&] { return out.step(), in.step(), in.done() > 4; });
    cli::require_success(rank.net->finalize(aborted.raw), "finalize");
    cli::poison(target.bytes());

    Stream late({std::shared_ptr<cli::Comm>(left_open.send.get(), [](cli::Comm*) {}), true}, kGpuBytes, 1);
    late.may_fail = true;
    finish(out, in, late);
    expect(late.error() != 0 && !cli::first_written(target.bytes()), "the aborted communicator still receives");
    for (const Link& link : links) link.move(100'000, 1);
    cli::conclude({});
  });
}

TEST_EACH(endpoint_that_cannot_be_opened_names_what_is_short, 2) {
  run_alone_with(on_fabric(kCxi, _i == 0 ? "a endpoints=0" : "a contiguous=64"), [&] {
    Rank rank("");
    cli::Handle handle{};
    void* listener = nullptr;
    expect(table().listen(rank.context.raw, 0, handle.data(), &listener) == BRAID_NCCL_SYSTEM_ERROR, "listen worked");
    expect(count_warnings("511 endpoints") == (_i == 0 ? 1 : 0), "the number of endpoints is blamed wrongly");
    expect_one_warning({"/a cannot open an endpoint", _i == 0 ? "fewer communicators" : "contiguous kernel memory"});
  });
}

}  // namespace
}  // namespace braid::test
