// Each rule of the stand-in for Slingshot, and a breach of it.
#include <thread>

#include "standin/ofi/user.h"

namespace braid::standin::ofi {
namespace {

void allow_writedata() {
  setenv("FI_CXI_ENABLE_WRITEDATA", "1", 1);
  use_nics("cxi", "profile=2.5");
}

void use_own_keys(fi_info& hints) { hints.domain_attr->mr_mode &= ~FI_MR_PROV_KEY; }

TEST(cxi_offers_only_rdm_with_its_memory_modes_and_manual_progress) {
  use_nics("cxi");
  ck_assert_ptr_null(find_info("cxi", "a", [](fi_info& hints) { hints.ep_attr->type = FI_EP_MSG; }));
  ck_assert_ptr_null(
      find_info("cxi", "a", [](fi_info& hints) { hints.domain_attr->data_progress = FI_PROGRESS_AUTO; }));
  for (const int mode : {FI_MR_ENDPOINT, FI_MR_ALLOCATED})
    ck_assert_ptr_null(find_info("cxi", "a", [=](fi_info& hints) { hints.domain_attr->mr_mode &= ~mode; }));
  Pair& pair = Pair::make("cxi");
  ck_assert(pair.b.receive() == 0 && pair.a.send(kBytes) == 0);
  poll_for(kLongEnough, {&pair.a});
  ck_assert(pair.a.results.empty());
  ck_assert_uint_eq(pair.await(pair.b).len, kBytes);
  ck_assert(pair.b.bytes == pair.a.bytes);
}

TEST(cxi_takes_remote_addresses_as_offsets) {
  use_nics("cxi");
  Pair& pair = Pair::make("cxi");
  auto& [a, b] = pair;
  fi_write(a.ep, a.bytes.data(), 8, nullptr, 0, reinterpret_cast<uintptr_t>(b.bytes.data()), b.key(), a.context());
  ck_assert_int_eq(pair.await(a).error, FI_EIO);
  expect_breach("outside its key's region");
}

TEST(cxi_needs_a_vni_and_reads_the_environment_once) {
  use_nics("cxi", "vni=0");
  fi_info* info = find_info("cxi", "a");
  setenv("SLINGSHOT_VNIS", "7", 1);
  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  ck_assert_int_eq(fi_fabric(info->fabric_attr, &fabric, nullptr), 0);
  ck_assert_int_eq(fi_domain(fabric, info, &domain, nullptr), -FI_ENOSYS);
  expect_refusal(fi_close(&fabric->fid), FI_EBUSY, "another uses it");
  fi_freeinfo(info);
}

TEST(cxi_fails_a_transfer_to_another_vni) {
  use_nics("cxi");
  setenv("STANDIN_CXI", "a; b vni=2", 1);
  Pair& pair = Pair::make("cxi");
  pair.a.send(8);
  ck_assert_int_eq(pair.await(pair.a).error, FI_ENOTCONN);
}

TEST(cxi_region_is_bound_then_enabled_and_only_then_has_a_key) {
  use_nics("cxi");
  User& user = Pair::make("cxi").a;
  fid_ep* other = user.new_endpoint();
  fid_mr* region = nullptr;
  ck_assert_int_eq(fi_mr_reg(user.domain, user.bytes.data(), 8, kEveryRight, 0, 0, 0, &region, nullptr), 0);
  expect_refusal(fi_mr_enable(region), FI_EINVAL, "before it is bound");
  expect_refusal(fi_mr_bind(region, &other->fid, 0), FI_EINVAL, "not enabled");
  ck_assert(fi_enable(other) == 0 && fi_mr_bind(region, &other->fid, 0) == 0);
  expect_refusal(fi_mr_bind(region, &user.ep->fid, 0), FI_EINVAL, "second endpoint");
  ck_assert(fi_mr_key(region) == FI_KEY_NOTAVAIL && fi_mr_enable(region) == 0);
  ck_assert(fi_mr_key(region) != FI_KEY_NOTAVAIL && fi_mr_key(region) >> 63 == 1);
  expect_refusal(fi_close(&other->fid), FI_EBUSY, "another uses it");
  expect_refusal(fi_close(&user.domain->fid), FI_EBUSY, "something in it is open");
}

TEST(cxi_refuses_a_repeated_or_wide_key) {
  use_nics("cxi");
  User& user = Pair::make("cxi", use_own_keys).a;
  const auto ask_for = [&](uint64_t key) {
    fid_mr* region = nullptr;
    return fi_mr_reg(user.domain, user.bytes.data(), 8, kEveryRight, 0, key, 0, &region, nullptr);
  };
  expect_refusal(ask_for(0), FI_ENOKEY, "in use");
  expect_refusal(ask_for(uint64_t{1} << 32), FI_EKEYREJECTED, "32 bits");
  ck_assert_int_eq(ask_for(UINT32_MAX), 0);
}

TEST_EACH(cxi_writes_with_data_only_on_2_5_when_enabled_with_its_own_keys, 4) {
  allow_writedata();
  if (_i == 1) setenv("STANDIN_OFI", "profile=1.22", 1);
  if (_i == 2) unsetenv("FI_CXI_ENABLE_WRITEDATA");
  Pair& pair = Pair::make("cxi", _i == 3 ? use_own_keys : Adjust());
  ck_assert_uint_eq(pair.a.info->domain_attr->cq_data_size, 8);
  ck_assert_int_eq(pair.a.write_data(pair.b, 8, UINT64_MAX), _i == 0 ? 0 : -FI_ENOSYS);
  if (_i == 0) ck_assert_uint_eq(pair.await(pair.b).data, UINT64_MAX);
  expect_refusal(pair.a.write_message(pair.b, FI_REMOTE_CQ_DATA), FI_EBADFLAGS, "fi_writemsg");
}

TEST(cxi_limits_each_post) {
  use_nics("cxi");
  auto& [a, b] = Pair::make("cxi");
  expect_refusal(a.write_message(b, 0, 2), FI_EINVAL, "one iov");
  expect_refusal(a.send_tagged(8, uint64_t{1} << 48), FI_EINVAL, "48 bits");
  expect_refusal(fi_inject(a.ep, a.bytes.data(), 193, 0), FI_EMSGSIZE, "injected");
  expect_refusal(a.send(size_t{4} << 30), FI_EMSGSIZE, "4 GiB");
  ck_assert(fi_inject(a.ep, a.bytes.data(), 192, 0) == 0 && a.send_tagged(8, (uint64_t{1} << 48) - 1) == 0);
}

TEST(cxi_limits_queues_and_endpoints) {
  use_nics("cxi");
  ck_assert_ptr_null(find_info("cxi", "a", [](fi_info& hints) { hints.tx_attr->size = 16385; }));
  ck_assert_ptr_null(find_info("cxi", "a", [](fi_info& hints) { hints.rx_attr->size = 15361; }));
  const auto shallow = [](fi_info& hints) { hints.tx_attr->size = hints.rx_attr->size = 1; };
  User& user = Pair::make("cxi", shallow).a;
  ck_assert(user.send(kBytes) == 0 && user.send(kBytes) == -FI_EAGAIN);

  int queues = 1;
  fi_cq_attr attributes{};
  for (fid_cq* queue = nullptr; fi_cq_open(user.domain, &attributes, &queue, nullptr) == 0; ++queues)
    ck_assert_int_eq(fi_ep_bind(user.new_endpoint(), &queue->fid, FI_SEND), 0);
  ck_assert_int_eq(queues, 32);
  int endpoints = queues;
  while (user.new_endpoint() != nullptr) ++endpoints;
  ck_assert_int_eq(endpoints, 128);

  int ids = 1;
  for (bool more = true; more;) {
    const User& next = Pair::make("cxi").a;
    ++ids;
    for (fid_ep* made = nullptr; more && (made = next.new_endpoint()) != nullptr;) ids += more = fi_enable(made) == 0;
  }
  ck_assert_int_eq(ids, 511);
}

TEST_EACH(cxi_orders_sends_only_if_asked, 2) {
  use_nics("cxi");
  Pair& pair = Pair::make("cxi", [=](fi_info& hints) { hints.tx_attr->msg_order = _i == 0 ? 0 : FI_ORDER_SAS; });
  for (size_t size = 1; size <= 100; ++size) ck_assert(pair.b.receive() == 0 && pair.a.send(size) == 0);
  pair.await(pair.b, 100);
  ck_assert_int_eq(std::ranges::is_sorted(pair.b.results, {}, &Result::len), _i);
}

/// The NIC's thread may be writing it.
__attribute__((no_sanitize("thread"))) bool has_landed(const User& user) {
  return *static_cast<const volatile std::byte*>(user.bytes.data()) != std::byte{0};
}

TEST(cxi_write_may_be_invisible_after_its_completion_and_a_later_send) {
  use_nics("cxi", "delay=5000");
  bool unseen_when_complete = false;
  bool overtaken = false;
  for (int i = 0; i < 100 && !(unseen_when_complete && overtaken); ++i) {
    Pair& pair = Pair::make("cxi", [](fi_info& hints) { hints.tx_attr->msg_order = FI_ORDER_SAS; });
    ck_assert(pair.a.write(pair.b, 8) == 0 && pair.b.receive() == 0 && pair.a.send(0) == 0);
    pair.await(pair.b);
    overtaken |= !has_landed(pair.b);
    pair.await(pair.a, 2);
    unseen_when_complete |= !has_landed(pair.b);
  }
  ck_assert(unseen_when_complete && overtaken);
}

TEST(cxi_holds_posts_with_more_until_one_without) {
  use_nics("cxi");
  Pair& pair = Pair::make("cxi");
  pair.a.write_message(pair.b, FI_MORE | FI_DELIVERY_COMPLETE);
  pair.expect_quiet(pair.a);
  pair.a.write_message(pair.b, FI_DELIVERY_COMPLETE);
  pair.await(pair.a, 2);
  ck_assert(has_landed(pair.b));
}

TEST_EACH(cxi_rendezvous_waits_for_its_match, 2) {
  if (_i == 1) setenv("FI_CXI_RDZV_THRESHOLD", "0", 1);
  use_nics("cxi");
  Pair& pair = Pair::make("cxi");
  pair.a.send(16384);
  if (_i == 0) pair.await(pair.a);
  pair.a.send(16385);
  pair.expect_quiet(pair.a);
  ck_assert(pair.b.receive() == 0 && pair.b.receive() == 0);
  pair.await(pair.a, 2);
}

TEST(cxi_has_256_ids_for_untagged_rendezvous) {
  use_nics("cxi");
  User& user = Pair::make("cxi").a;
  for (int i = 0; i < 256; ++i) ck_assert_int_eq(user.send(kBytes), 0);
  ck_assert(user.send(kBytes) == -FI_EAGAIN && user.send_tagged(kBytes, 1) == 0);
}

TEST_EACH(cxi_stalls_out_of_entries_unless_hybrid, 2) {
  if (_i == 1) setenv("FI_CXI_RX_MATCH_MODE", "hybrid", 1);
  use_nics("cxi", "entries=4");
  Pair& pair = Pair::make("cxi");
  for (int i = 0; i < 4; ++i) pair.a.send_tagged(8, 1);
  pair.await(pair.a, 4);
  ck_assert(pair.b.receive() == 0 && pair.a.send(8) == 0);
  if (_i == 0) return pair.expect_quiet(pair.b);
  pair.await(pair.b);
}

TEST_EACH(cxi_cannot_overflow_its_queues, 2) {
  if (_i == 1) setenv("FI_UNIVERSE_SIZE", "4", 1);
  allow_writedata();
  auto& [a, b] = Pair::make(
      "cxi", [](fi_info& hints) { hints.tx_attr->op_flags = FI_DELIVERY_COMPLETE; }, _i == 0 ? 4 : 64);
  for (size_t count = 1; count <= 5; ++count) {
    ck_assert(take_breaches().empty() && a.write_data(b, 8, 0) == 0);
    poll_for(60s, {&a}, [&, &results = a.results] { return results.size() == count; });
  }
  expect_breach(_i == 0 ? "overflows" : "FI_UNIVERSE_SIZE");
}

TEST_EACH(cxi_closed_region_stays_writable_without_match_events, 2) {
  if (_i == 1) setenv("FI_CXI_MR_MATCH_EVENTS", "1", 1);
  use_nics("cxi");
  Pair& pair = Pair::make("cxi");
  pair.b.closed_key = pair.b.key();
  fi_close(&pair.b.region->fid);
  pair.a.write_message(pair.b, FI_DELIVERY_COMPLETE);
  ck_assert_int_eq(pair.await(pair.a).error, _i == 0 ? 0 : FI_EIO);
  ck_assert_int_eq(has_landed(pair.b), _i == 0);
}

TEST_EACH(cxi_in_software_reports_a_cancelled_receive_as_complete_too_early, 3) {
  setenv("FI_CXI_RX_MATCH_MODE", _i == 0 ? "software" : "hybrid", 1);
  use_nics("cxi", _i == 1 ? "entries=0" : "");
  Pair& pair = Pair::make("cxi");
  auto& [a, b] = pair;
  set_link("a", Link::no_pulls);
  a.send(kBytes);
  poll_for(10 * kLongEnough, {&b});
  ck_assert_int_eq(b.receive(), 0);
  fi_cancel(&b.ep->fid, &b.contexts.back());
  const bool lies = _i < 2 && fi_version() < FI_VERSION(2, 6);
  if (lies) expect_breach("software has matched");
  b.poll();
  ck_assert(b.results.size() == (lies ? 1 : 0) && !has_landed(b));
  set_link("a", Link::up);
  ck_assert(pair.await(b).error == 0 && pair.await(a).error == 0 && a.bytes == b.bytes);
}

TEST_EACH(cxi_reports_a_cancel_at_once_only_in_software, 2) {
  setenv("FI_CXI_RX_MATCH_MODE", _i == 0 ? "hybrid" : "software", 1);
  use_nics("cxi", "delay=0");
  Pair& pair = Pair::make("cxi");
  ck_assert(pair.b.receive() == 0 && fi_cancel(&pair.b.ep->fid, &pair.b.contexts.back()) == 0);
  std::this_thread::sleep_for(kLongEnough);
  fi_cq_err_entry entry{};
  ck_assert_int_eq(fi_cq_readerr(pair.b.queue, &entry, 0), _i == 0 ? -FI_EAGAIN : 1);
  if (_i == 0) ck_assert_int_eq(pair.await(pair.b).error, FI_ECANCELED);
}

TEST(cxi_in_software_reports_a_cancel_ahead_of_events_that_no_read_has_taken_in) {
  setenv("FI_CXI_RX_MATCH_MODE", "software", 1);
  use_nics("cxi", "delay=0");
  Pair& pair = Pair::make("cxi");
  ck_assert_int_eq(pair.b.send(8), 0);
  std::this_thread::sleep_for(kLongEnough);
  ck_assert(pair.b.receive() == 0 && fi_cancel(&pair.b.ep->fid, &pair.b.contexts.back()) == 0);
  fi_cq_err_entry entry{};
  ck_assert_int_eq(fi_cq_readerr(pair.b.queue, &entry, 0), 1);
  ck_assert_int_eq(pair.await(pair.b).error, 0);
}

TEST(cxi_in_software_cannot_confirm_the_match_of_a_short_message) {
  setenv("FI_CXI_RX_MATCH_MODE", "software", 1);
  use_nics("cxi");
  Pair& pair = Pair::make("cxi", [](fi_info& hints) { hints.tx_attr->op_flags = FI_MATCH_COMPLETE; });
  ck_assert(pair.b.receive() == 0 && pair.a.send(8) == 0);
  pair.await(pair.b);
  expect_breach("FI_MATCH_COMPLETE");
}

TEST(cxi_tells_only_the_initiator_of_a_dead_peer_and_late) {
  use_nics("cxi");
  Pair& pair = Pair::make("cxi");
  set_link("b", Link::down);
  const Time began = read_clock();
  ck_assert(pair.a.receive() == 0 && pair.a.write(pair.b, 8) == 0);
  ck_assert_int_eq(pair.await(pair.a).error, FI_EHOSTUNREACH);
  ck_assert(read_clock() - began >= 100ms);
  pair.expect_quiet(pair.a);
  ck_assert(pair.b.results.empty());
}

TEST(failed_write_may_land_in_part_and_late) {
  use_nics("cxi");
  Pair& pair = Pair::make("cxi");
  set_link("a", Link::down);
  pair.a.write(pair.b, kBytes);
  ck_assert_int_ne(pair.await(pair.a).error, 0);
  poll_for(400ms, {&pair.b});
  const auto landed = std::ranges::count(pair.b.bytes, std::byte{1});
  ck_assert(landed > 0 && static_cast<size_t>(landed) < kBytes);
}

TEST(queue_may_be_full_for_no_reason) {
  use_nics("cxi", "full=100");
  ck_assert_int_eq(Pair::make("cxi").a.send(8), -FI_EAGAIN);
}

}  // namespace
}  // namespace braid::standin::ofi
