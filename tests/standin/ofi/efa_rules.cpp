// Each rule of the stand-in for EFA, and a breach of it.
#include <sys/wait.h>

#include <csignal>

#include "standin/ofi/endpoint.h"
#include "standin/ofi/user.h"

namespace braid::standin::ofi {
namespace {

constexpr std::array kProfiles{"profile=none", "profile=read", "profile=write", "profile=unsolicited"};

bool is_offered(const std::string& fabric, const Adjust& adjust) {
  fi_info* info = find_info(fabric, "a", adjust);
  fi_freeinfo(info);
  return info != nullptr;
}

void offer_receives(fi_info& hints) { hints.mode |= FI_RX_CQ_DATA; }

TEST_EACH(efa_reports_what_its_profile_emulates, kProfiles.size()) {
  use_nics("efa", kProfiles[_i]);
  const auto emulates = [ep = Pair::make("efa").a.ep](int option) {
    bool value = false;
    size_t length = sizeof value;
    ck_assert_int_eq(fi_getopt(&ep->fid, FI_OPT_ENDPOINT, option, &value, &length), 0);
    return value;
  };
  ck_assert(emulates(kEmulatedRead) == (_i < 1) && emulates(kEmulatedWrite) == (_i < 2));
  ck_assert_int_eq(is_offered("efa-direct", offer_receives), _i >= 2);
  ck_assert_int_eq(is_offered("efa-direct", {}), _i == 3);
}

TEST(efa_demands_its_memory_modes_and_virtual_addresses) {
  use_nics("efa");
  for (const int mode : {FI_MR_VIRT_ADDR, FI_MR_PROV_KEY, FI_MR_HMEM})
    ck_assert(!is_offered("efa", [=](fi_info& hints) { hints.domain_attr->mr_mode &= ~mode; }));
  ck_assert(!is_offered("efa-direct", [](fi_info& hints) { hints.domain_attr->mr_mode &= ~FI_MR_LOCAL; }));
  Pair& pair = Pair::make("efa");
  fi_write(pair.a.ep, pair.a.bytes.data(), 8, nullptr, 0, 0, pair.b.key(), nullptr);
  ck_assert_int_eq(pair.await(pair.a).error, FI_EIO);
  expect_breach("outside its key's region");
}

TEST(device_memory_needs_a_descriptor_and_is_stale_until_read) {
  use_nics("efa");
  Pair& pair = Pair::make("efa");
  auto& [a, b] = pair;
  const DeviceMemory memory(4096);
  std::byte* start = memory.addresses().data();
  fid_mr* region = nullptr;
  expect_refusal(fi_mr_reg(b.domain, start, 8, kEveryRight, 0, 0, 0, &region, nullptr), FI_EINVAL, "wrong kind");
  expect_refusal(fi_recv(b.ep, start, 8, nullptr, FI_ADDR_UNSPEC, nullptr), FI_EINVAL, "no descriptor");
  region = b.offer(memory.addresses(), FI_HMEM_CUDA);
  ck_assert(fi_recv(b.ep, start, 8, fi_mr_desc(region), FI_ADDR_UNSPEC, nullptr) == 0 && a.send(8) == 0);
  pair.await(b);
  ck_assert(memory.contents()[0] == std::byte{0});
  fi_read(b.ep, b.bytes.data(), 1, nullptr, b.insert(b), reinterpret_cast<uintptr_t>(start), fi_mr_key(region),
          nullptr);
  ck_assert(pair.await(b, 2).error == 0 && memory.contents()[0] == std::byte{1});
  fi_close(&region->fid);
}

TEST(device_memory_faults_on_the_cpu) {
  const DeviceMemory memory(4096);
  if (::fork() == 0) {
    std::signal(SIGSEGV, SIG_DFL);
    ::_exit(std::to_integer<int>(*static_cast<const volatile std::byte*>(memory.addresses().data())));
  }
  int status = 0;
  ck_assert(::wait(&status) > 0 && status != 0);
}

TEST(efa_direct_demands_descriptors_and_contexts) {
  use_nics("efa");
  ck_assert(!is_offered("efa-direct", [](fi_info& hints) { hints.mode &= ~FI_CONTEXT2; }));
  Pair& pair = Pair::make("efa-direct");
  auto& [a, b] = pair;
  expect_refusal(fi_send(a.ep, a.bytes.data(), 8, nullptr, 0, a.context()), FI_EINVAL, "no descriptor");
  expect_refusal(fi_send(a.ep, a.bytes.data(), 8, b.descriptor(), 0, a.context()), FI_EINVAL, "not one of this domain");
  expect_refusal(fi_send(a.ep, a.bytes.data(), 8, a.descriptor(), 0, nullptr), FI_EINVAL, "no fi_context2");
  ck_assert(b.receive() == 0 && b.contexts.back().internal[7] != nullptr);
  b.contexts.back() = {};
  a.send(8);
  pair.await(b);
  expect_breach("touched");
}

TEST(efa_direct_limits_each_post) {
  use_nics("efa");
  ck_assert(!is_offered("efa-direct", [](fi_info& hints) { hints.caps |= FI_TAGGED; }));
  Pair& pair = Pair::make("efa-direct");
  auto& [a, b] = pair;
  expect_refusal(a.send_tagged(8, 1), FI_EOPNOTSUPP, "capability");
  expect_refusal(a.send(8193), FI_EMSGSIZE, "8 KiB");
  expect_refusal(fi_inject(a.ep, a.bytes.data(), 33, 0), FI_EMSGSIZE, "injected");
  expect_refusal(a.write_message(b, 0, 1, 2), FI_EINVAL, "one iov");
  expect_refusal(fi_cancel(&a.ep->fid, a.context()), FI_ENOSYS, "cannot cancel");
  a.write_data(b, 8, UINT64_MAX);
  ck_assert_uint_eq(pair.await(b).data, UINT32_MAX);
}

TEST(efa_completes_writes_in_any_order) {
  use_nics("efa");
  Pair& pair = Pair::make("efa-direct");
  for (uint64_t data = 0; data < 100; ++data) pair.a.write_data(pair.b, 8, data);
  pair.await(pair.b, 100);
  ck_assert(!std::ranges::is_sorted(pair.b.results, {}, &Result::data));
}

struct Sightings {
  bool torn = false;
  bool repeated = false;
  bool shuffled = false;
};

/// Does as a kernel with LL128 does: waits for each line's last word, checks its first, and reuses the line.
__attribute__((no_sanitize("thread"))) void watch_lines(std::span<std::byte> bytes, Sightings& seen) {
  constexpr size_t kLine = 128;
  volatile std::byte* line = bytes.data();
  std::vector<bool> taken(bytes.size() / kLine);
  for (size_t left = taken.size(); left > 0;) {
    for (size_t i = 0; i < taken.size(); ++i) {
      if (taken[i] || line[i * kLine + kLine - 1] == std::byte{0}) continue;
      seen.torn |= line[i * kLine] == std::byte{0};
      seen.shuffled |= i > 200 && line[0] == std::byte{0} && !taken[0];
      line[i * kLine + kLine - 1] = std::byte{0};
      taken[i] = true;
      --left;
    }
  }
}

TEST_EACH(efa_tears_and_repeats_lines_unless_the_option_is_granted, 2) {
  use_nics("efa", _i == 0 ? "inorder=0" : "inorder=1");
  Pair& pair = Pair::make("efa-direct", {}, 4096, [=](User& user) {
    ck_assert_int_eq(user.set(kWriteLinesInOrder, true), _i == 0 ? -FI_EOPNOTSUPP : 0);
  });
  auto& [a, b] = pair;
  Sightings seen;
  for (size_t round = 1; round <= 1000 && !(seen.shuffled && (_i == 1 ? round > 20 : seen.torn && seen.repeated));
       ++round) {
    std::ranges::fill(b.bytes, std::byte{0});
    const uint64_t aligned = (b.address() + 127) / 128 * 128;
    const std::span<std::byte> lines = std::span(b.bytes).subspan(aligned - b.address(), kBytes - 128);
    fi_write(a.ep, a.bytes.data(), lines.size(), a.descriptor(), 0, aligned, b.key(), a.context());
    watch_lines(lines, seen);
    pair.await(a, round);
    for (size_t flag = 127; flag < lines.size(); flag += 128) seen.repeated |= lines[flag] != std::byte{0};
  }
  ck_assert(seen.shuffled && seen.torn == (_i == 0) && seen.repeated == (_i == 0));
}

TEST(efa_takes_options_only_before_enabling_and_never_orders_messages) {
  use_nics("efa", "inorder=1");
  const Pair& pair = Pair::make(
      "efa", {}, 4096, [](User& user) { ck_assert_int_eq(user.set(kMessageLinesInOrder, true), -FI_EOPNOTSUPP); });
  expect_refusal(pair.a.set(kWriteLinesInOrder, true), FI_EOPBADSTATE, "after fi_enable");
}

TEST(efa_direct_target_must_know_the_initiator) {
  use_nics("efa");
  Pair& pair = Pair::make("efa-direct");
  fi_addr_t first = 0;
  fi_av_remove(pair.b.table, &first, 1, 0);
  pair.a.write(pair.b, 8);
  ck_assert_int_eq(pair.await(pair.a).error, FI_ENOTCONN);
}

TEST_EACH(efa_immediate_waits_for_a_receive_if_it_may, 2) {
  use_nics("efa", kProfiles[2 + _i]);
  Pair& pair = Pair::make("efa-direct", offer_receives);
  pair.a.write_data(pair.b, 8, 5);
  pair.expect_quiet(pair.b);
  ck_assert(pair.a.results.empty() && pair.b.receive() == 0);
  const Result result = pair.await(pair.b);
  ck_assert(result.data == 5 && result.op_context == &pair.b.contexts.back());
}

TEST(efa_cannot_overflow_its_queue) {
  use_nics("efa");
  auto& [a, b] = Pair::make("efa-direct", {}, 1);
  for (size_t count = 1; count <= 2; ++count) {
    a.write_data(b, 8, 0);
    poll_for(60s, {&a}, [&, &results = a.results] { return results.size() == count; });
  }
  expect_breach("overflows");
}

TEST(efa_has_three_errors_for_a_dead_peer) {
  use_nics("efa");
  Pair& pair = Pair::make("efa");
  auto& [a, b] = pair;
  const auto outcome = [&pair](Link link) {
    set_link("b", link);
    pair.a.send(8);
    return pair.await(pair.a, pair.a.results.size() + 1).error;
  };
  ck_assert_int_eq(outcome(Link::down), FI_EHOSTUNREACH);
  ck_assert_int_eq(outcome(Link::up), 0);
  ck_assert_int_eq(outcome(Link::down), FI_ECONNABORTED);
  fi_close(&b.ep->fid);
  ck_assert_int_eq(outcome(Link::up), FI_ENOTCONN);
}

TEST(efa_leaves_a_matched_receive_hanging_and_its_region_in_use) {
  use_nics("efa");
  Pair& pair = Pair::make("efa");
  auto& [a, b] = pair;
  b.receive();
  expect_refusal(fi_close(&b.region->fid), FI_EBUSY, "a posted receive uses it");
  a.send(kBytes);
  poll_for(10 * kLongEnough, {&b});
  fi_close(&a.ep->fid);
  ck_assert_int_eq(fi_cancel(&b.ep->fid, &b.contexts.back()), -FI_ENOENT);
  poll_for(400ms, {&b});
  ck_assert(b.results.empty() && fi_close(&b.ep->fid) == 0 && fi_close(&b.region->fid) == 0);
}

}  // namespace
}  // namespace braid::standin::ofi
