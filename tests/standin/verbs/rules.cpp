// The stand-in NIC rejects a breach of each MRC rule, and of those of RC that braid's tests lean on.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <thread>

#include "base/clock.h"
#include "mrc/api.h"
#include "standin/verbs/standin.h"
#include "suite.h"

#define VERBS(name) reinterpret_cast<decltype(&::name)>(symbol("verbs", #name))
#define SHIM(name) reinterpret_cast<decltype(&::name)>(symbol("shim", #name))
#define MRC(name) reinterpret_cast<decltype(api::Calls::name)>(symbol("mrc", "mrc_" #name))

namespace braid::standin {
namespace {

using namespace std::chrono_literals;
namespace api = mrc;

constexpr unsigned kAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
constexpr uint32_t kBytes = 1 << 20;
constexpr uint32_t kPsn = 0xfffffd;

std::string library(const char* face) {
  const char* build = std::getenv("TEST_BUILDDIR");
  return std::string(build != nullptr ? build : ".") + "/tests/standin/verbs/.libs/lib" + face + ".so";
}

void* symbol(const char* face, const char* name) {
  void* handle = dlopen(library(face).c_str(), RTLD_NOW);
  if (handle == nullptr) ck_abort_msg("%s", dlerror());
  return dlsym(handle, name);
}

ibv_device* device(int index) {
  ibv_device** list = VERBS(ibv_get_device_list)(nullptr);
  ibv_device* found = list[index];
  VERBS(ibv_free_device_list)(list);
  return found;
}

void use(const char* nics) {
  setenv("STANDIN_NICS", nics, 1);
  setenv("VMRC_LIBIBVERBS_SO", library("verbs").c_str(), 1);
  setenv("VMRC_LIBMRC_SO", library("mrc").c_str(), 1);
  tolerate_breaches();
}

void expect_breach(const char* words) {
  const std::vector<std::string> all = take_breaches();
  ck_assert_msg(!all.empty() && all[0].find(words) != std::string::npos, "\"%s\" was expected, and not \"%s\"", words,
                all.empty() ? "" : all[0].c_str());
}

void expect_refusal(int result, const char* words) {
  ck_assert_msg(result != 0, "this was let through: %s", words);
  expect_breach(words);
}

/// Returns the wait status. Call it before there is a second thread.
int in_child(const std::function<void()>& job) {
  if (fork() == 0) {
    job();
    _exit(0);
  }
  int status = 0;
  wait(&status);
  return status;
}

enum Face { kRc, kMrc, kShim };

/// A queue pair with all that it needs. The attributes are right until a test changes them.
struct End {
  End(Face kind, int index, int entries = 256) : face(kind) {
    verbs = (face == kShim ? SHIM(ibv_open_device) : VERBS(ibv_open_device))(device(index));
    pd = VERBS(ibv_alloc_pd)(verbs);
    mr = VERBS(ibv_reg_mr_iova2)(pd, bytes.data(), kBytes, address(), kAccess);
    const ibv_qp_cap cap{64, 64, 1, 0, 64};
    if (face == kMrc) {
      context = MRC(create_context)(verbs, nullptr);
      mrc_cq = MRC(create_cq)(context, entries, nullptr, nullptr, 0);
      api::QpShape shape{nullptr, mrc_cq, mrc_cq, cap, 0, pd};
      mrc_qp = MRC(create_qp)(context, &shape);
      MRC(get_qpn)(mrc_qp, &number);
      return;
    }
    cq = (face == kShim ? SHIM(ibv_create_cq) : VERBS(ibv_create_cq))(verbs, entries, nullptr, nullptr, 0);
    ibv_qp_init_attr shape{.send_cq = cq, .recv_cq = cq, .cap = cap, .qp_type = IBV_QPT_RC};
    qp = (face == kShim ? SHIM(ibv_create_qp) : VERBS(ibv_create_qp))(pd, &shape);
    number = qp->qp_num;
  }
  End(const End&) = delete;
  End& operator=(const End&) = delete;
  ~End() {
    if (face == kMrc) {
      MRC(destroy_qp)(mrc_qp);
      MRC(destroy_cq)(mrc_cq);
      if (values.hint != nullptr) MRC(destroy_qp_hint)(values.hint);
      MRC(destroy_context)(context);
    } else {
      (face == kShim ? SHIM(ibv_destroy_qp) : VERBS(ibv_destroy_qp))(qp);
      (face == kShim ? SHIM(ibv_destroy_cq) : VERBS(ibv_destroy_cq))(cq);
    }
    VERBS(ibv_dereg_mr)(mr);
    VERBS(ibv_dealloc_pd)(pd);
    (face == kShim ? SHIM(ibv_close_device) : VERBS(ibv_close_device))(verbs);
  }

  uint64_t address() const { return reinterpret_cast<uintptr_t>(bytes.data()); }

  void aim_at(const End& peer) {
    attr.dest_qp_num = peer.number;
    VERBS(ibv_query_gid)(peer.verbs, 1, 3, &attr.ah_attr.grh.dgid);
    piece = {address(), 8, mr->lkey};
    wr.wr.rdma = {peer.address(), peer.mr->rkey};
  }

  /// The bits of `flip` are the mistakes in the verbs mask.
  int step(ibv_qp_state state, int flip = 0) {
    constexpr int kCommon[] = {0, IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS,
                               IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN, IBV_QP_SQ_PSN};
    constexpr int kOfRc[] = {0, IBV_QP_PORT, IBV_QP_MIN_RNR_TIMER | IBV_QP_MAX_DEST_RD_ATOMIC,
                             IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC};
    constexpr int kOfMrc[] = {0, api::kHint | api::kEntropyProfile | api::kCongestionProfile,
                              api::kImmediatesIn | api::kWindowIn | api::kManners,
                              api::kImmediatesOut | api::kWindowOut | api::kTimeout | api::kRetries};
    const int index = state == IBV_QPS_ERR ? 0 : state;
    const int mask = (IBV_QP_STATE | kCommon[index] | (face == kMrc ? 0 : kOfRc[index])) ^ flip;
    attr.qp_state = state;
    if (face == kMrc) return MRC(modify_qp)(mrc_qp, &attr, mask, &values, kOfMrc[index]);
    return (face == kShim ? SHIM(ibv_modify_qp) : VERBS(ibv_modify_qp))(qp, &attr, mask);
  }

  void connect(const End& peer) {
    aim_at(peer);
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) ck_assert_int_eq(step(state), 0);
  }

  int post(ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE) {
    ibv_send_wr* bad = nullptr;
    wr.opcode = opcode;
    return face == kMrc ? MRC(post_send)(mrc_qp, &wr, &bad) : ibv_post_send(qp, &wr, &bad);
  }

  int post_receive() const {
    ibv_recv_wr receive{};
    ibv_recv_wr* bad = nullptr;
    return face == kMrc ? MRC(post_recv)(mrc_qp, &receive, &bad) : ibv_post_recv(qp, &receive, &bad);
  }

  int poll(ibv_wc& wc) const { return face == kMrc ? MRC(poll_cq)(mrc_cq, 1, &wc) : ibv_poll_cq(cq, 1, &wc); }

  ibv_wc await(ibv_wc_status status = IBV_WC_SUCCESS) const {
    ibv_wc wc{};
    for (const Time deadline = read_clock() + 30s; poll(wc) == 0; usleep(50))
      if (read_clock() > deadline) ck_abort_msg("nothing completed");
    ck_assert_int_eq(wc.status, status);
    return wc;
  }

  void expect_silence() const {
    ibv_wc wc{};
    usleep(200'000);
    ck_assert_int_eq(poll(wc), 0);
  }

  Face face;
  std::vector<uint8_t> bytes = std::vector<uint8_t>(kBytes);
  ibv_context* verbs;
  ibv_pd* pd;
  ibv_mr* mr;
  ibv_cq* cq = nullptr;
  ibv_qp* qp = nullptr;
  api::Context* context = nullptr;
  api::Cq* mrc_cq = nullptr;
  api::Qp* mrc_qp = nullptr;
  uint32_t number = 0;
  ibv_qp_attr attr{.path_mtu = IBV_MTU_1024,
                   .rq_psn = kPsn,
                   .sq_psn = kPsn,
                   .qp_access_flags = kAccess,
                   .ah_attr = {.grh = {.sgid_index = 3, .hop_limit = 255}, .is_global = 1, .port_num = 1},
                   .max_rd_atomic = 1,
                   .max_dest_rd_atomic = 1,
                   .port_num = 1,
                   .timeout = 18,
                   .retry_cnt = 7,
                   .rnr_retry = 7};
  api::QpValues values{8, 8, 32, 32, 14, 0, 0, 7, 25};
  ibv_sge piece{};
  ibv_send_wr wr{.sg_list = &piece, .num_sge = 1, .send_flags = IBV_SEND_SIGNALED};
};

struct Pair {
  explicit Pair(Face face, int entries = 256) : a(face, 0), b(face, 1, entries) {}
  void connect() {
    a.connect(b);
    b.connect(a);
  }

  End a;
  End b;
};

/// Breaks something in a pair that is not yet connected, and writes.
void expect_write_to_fail(Face face, const char* nics, ibv_wc_status status, const char* words,
                          const std::function<void(End& a, End& b)>& spoil) {
  use(nics);
  Pair pair(face);
  spoil(pair.a, pair.b);
  pair.connect();
  ck_assert_int_eq(pair.a.post(), 0);
  pair.a.await(status);
  if (words != nullptr) expect_breach(words);
}

TEST(breach_aborts_unless_tolerated) {
  setenv("STANDIN_NICS", "a", 1);
  const int status = in_child([] { End(kMrc, 0).post(); });
  ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

TEST_EACH(each_face_carries_a_write_and_closes_clean, 3) {
  use(_i == kShim ? "a masks=microsoft; b masks=microsoft" : "a; b");
  {
    Pair pair(static_cast<Face>(_i));
    auto& [a, b] = pair;
    pair.connect();
    for (size_t index = 0; index < kBytes; ++index) a.bytes[index] = index % 251;
    a.piece.length = kBytes;
    a.wr.imm_data = 77;
    ck_assert(b.post_receive() == 0 && a.post(IBV_WR_RDMA_WRITE_WITH_IMM) == 0);
    const ibv_wc wc = b.await();
    ck_assert(wc.imm_data == 77 && (wc.byte_len == kBytes) == (_i == kRc) && a.bytes == b.bytes);
    a.await();
  }
  ck_assert(take_breaches().empty() && queue_pairs().at(0).bytes == kBytes);
}

TEST(mrc_rule_1_only_writes) {
  use("a; b");
  Pair pair(kMrc);
  pair.connect();
  for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD})
    expect_refusal(pair.a.post(opcode), "no write");
}

TEST(mrc_rule_1_shim_exits) {
  use("a masks=microsoft; b mrc=0");
  static ibv_ece ece;
  static ibv_comp_channel channel;
  const std::function<void(End&)> misuses[] = {
      [](End& end) { end.post(IBV_WR_RDMA_READ); },
      [](End& end) { std::ignore = SHIM(ibv_query_ece)(end.qp, &ece); },
      [](End& end) { std::ignore = SHIM(ibv_set_ece)(end.qp, &ece); },
      [](End& end) { std::ignore = SHIM(ibv_create_cq)(end.verbs, 1, nullptr, &channel, 0); },
      [](End& /*end*/) { std::ignore = SHIM(ibv_create_cq)(SHIM(ibv_open_device)(device(1)), 1, nullptr, nullptr, 0); },
      [](End& end) { verbs_get_ctx(end.verbs)->create_qp_ex(end.verbs, nullptr); },
      [](End& end) {
        ibv_qp_init_attr shape{.send_cq = end.cq, .recv_cq = end.cq, .qp_type = IBV_QPT_UD};
        SHIM(ibv_create_qp)(end.pd, &shape);
      },
      [](End& end) {
        end.attr.ah_attr.is_global = 0;
        end.step(IBV_QPS_RTR);
      }};
  const auto status_after = [](const std::function<void(End&)>& use_it) {
    return in_child([&] {
      End end(kShim, 0);
      use_it(end);
    });
  };
  ck_assert_int_eq(status_after([](End& end) { end.connect(end); }), 0);
  for (const auto& misuse : misuses) ck_assert_int_eq(status_after(misuse), W_EXITCODE(1, 0));
}

TEST(mrc_rule_2_states_masks_and_ranges) {
  use("a");
  End end(kMrc, 0);
  end.aim_at(end);
  expect_refusal(end.step(IBV_QPS_RTR), "out of order");
  expect_refusal(end.step(IBV_QPS_INIT, IBV_QP_PORT), "masks");
  expect_refusal(end.step(IBV_QPS_INIT, IBV_QP_PKEY_INDEX), "masks");
  ck_assert_int_eq(end.step(IBV_QPS_INIT), 0);
  expect_refusal(end.post_receive(), "before RTR");
  end.attr.ah_attr.is_global = 0;
  expect_refusal(end.step(IBV_QPS_RTR), "not global");
  end.attr.ah_attr.is_global = 1;
  ck_assert(end.step(IBV_QPS_RTR) == 0 && end.post_receive() == 0);
  expect_refusal(end.post(), "before RTS");
  end.values.timeout = 25;
  expect_refusal(end.step(IBV_QPS_RTS), "timeout");
}

TEST(mrc_rule_2_each_profile_declines_the_masks_of_the_other) {
  use("a masks=microsoft; b");
  ck_assert_int_eq(End(kMrc, 0).step(IBV_QPS_INIT), EINVAL);
  ck_assert_int_eq(End(kShim, 1).step(IBV_QPS_INIT), EINVAL);
  ck_assert(take_breaches().empty());
}

TEST(mrc_rule_3_missing_receive) {
  use("a; b");
  Pair pair(kMrc);
  pair.connect();
  pair.a.post(IBV_WR_RDMA_WRITE_WITH_IMM);
  pair.a.await(IBV_WC_REM_OP_ERR);
  expect_breach("no receive");
  ck_assert_int_eq(queue_pairs()[1].attr.qp_state, IBV_QPS_ERR);
}

TEST(mrc_rule_3_too_many_immediates) {
  use("a; b immediates=1");
  Pair pair(kMrc);
  auto& [a, b] = pair;
  a.values.immediates_out = b.values.immediates_out = b.values.immediates_in = 1;
  pair.connect();
  for (int count = 0; count < 3; ++count) b.post_receive();
  a.post(IBV_WR_RDMA_WRITE_WITH_IMM);
  a.await();
  ibv_send_wr second = a.wr;
  a.wr.next = &second;
  a.wr.send_flags = 0;
  a.post(IBV_WR_RDMA_WRITE_WITH_IMM);
  a.await(IBV_WC_REM_INV_REQ_ERR);
  expect_breach("too many immediates");
}

TEST(mrc_rule_3_cq_overrun) {
  use("a; b");
  Pair pair(kMrc, 1);
  pair.connect();
  for (int count = 0; count < 2; ++count) {
    pair.b.post_receive();
    pair.a.post(IBV_WR_RDMA_WRITE_WITH_IMM);
  }
  while (queue_pairs()[1].attr.qp_state != IBV_QPS_ERR) usleep(1000);
  ibv_wc wc{};
  expect_refusal(pair.b.poll(wc), "overrun");
}

TEST(mrc_rule_4_limits_of_the_device) {
  use("a immediates=16 mpr=4 caps=0");
  End end(kMrc, 0);
  end.aim_at(end);
  end.step(IBV_QPS_INIT);
  expect_refusal(end.step(IBV_QPS_RTR), "max_wimm_dest");
  end.values.immediates_in = 16;
  expect_refusal(end.step(IBV_QPS_RTR), "mpr_dest");
  end.values.window_in = 4;
  end.values.manners = api::kUseDynamicWindow;
  expect_refusal(end.step(IBV_QPS_RTR), "dynamic MPR");
  end.values.manners = 0;
  ck_assert_int_eq(end.step(IBV_QPS_RTR), 0);
  expect_refusal(end.step(IBV_QPS_RTS), "max_wimm");
}

TEST(mrc_rule_4_limits_of_the_peer) {
  constexpr ibv_wc_status kRejected = IBV_WC_REM_INV_REQ_ERR;
  expect_write_to_fail(kMrc, "a; b", kRejected, "max_wimm", [](End& /*a*/, End& b) { b.values.immediates_in = 4; });
  expect_write_to_fail(kMrc, "a; b", kRejected, "mpr", [](End& /*a*/, End& b) { b.values.window_in = 2; });
  expect_write_to_fail(kMrc, "a; b caps=6", kRejected, "caps", [](End& /*a*/, End& /*b*/) {});
  expect_write_to_fail(kMrc, "a; b caps=6", IBV_WC_SUCCESS, nullptr,
                       [](End& a, End& /*b*/) { a.values.manners = api::kPeerLacksTrimNack; });
}

/// Whether the first of several writes to one word ever outlasts the last.
bool overtaking_is_seen(Face face) {
  Pair pair(face);
  auto& [a, b] = pair;
  pair.connect();
  a.bytes[8] = 1;
  ibv_sge later{a.address() + 8, 8, a.mr->lkey};
  ibv_send_wr second = a.wr;
  second.sg_list = &later;
  a.wr.next = &second;
  a.wr.send_flags = 0;
  bool seen = false;
  for (int round = 0; round < 100; ++round) {
    a.post();
    a.await();
    seen = seen || b.bytes[0] == 0;
  }
  return seen;
}

TEST(mrc_rule_5_relying_on_the_order_of_writes_fails) {
  use("a; b");
  ck_assert(overtaking_is_seen(kMrc));
  ck_assert(!overtaking_is_seen(kRc));
}

TEST(mrc_rules_5_and_6_immediates_follow_all_earlier_data_despite_loss) {
  use("a; b loss=30");
  Pair pair(kMrc);
  auto& [a, b] = pair;
  pair.connect();
  constexpr uint32_t kPart = kBytes / 16;
  std::fill(a.bytes.begin(), a.bytes.end(), 1);
  for (uint32_t part = 0; part < 16; ++part) {
    b.post_receive();
    a.piece.length = kPart;
    a.wr.num_sge = 1;
    a.post();
    a.wr.wr.rdma.remote_addr += kPart;
    a.wr.num_sge = 0;
    a.wr.imm_data = part;
    a.post(IBV_WR_RDMA_WRITE_WITH_IMM);
  }
  for (uint32_t part = 0; part < 16; ++part) {
    ck_assert_uint_eq(b.await().imm_data, part);
    ck_assert(std::memcmp(a.bytes.data(), b.bytes.data(), size_t{part + 1} * kPart) == 0);
  }
}

TEST(mrc_rule_6_total_loss_follows_the_schedule) {
  set_flow(0, 0);
  const Time began = read_clock();
  expect_write_to_fail(kMrc, "a; b", IBV_WC_RETRY_EXC_ERR, nullptr,
                       [](End& a, End& /*b*/) { a.values.doubling_retries = 2; });
  ck_assert(read_clock() - began >= (8 + 2 + 4) * Duration(1024 << 14));

  Pair pair(kMrc);
  pair.a.values.timeout = 0;
  pair.connect();
  pair.a.post();
  pair.a.expect_silence();
  set_flow(0, -1);
  pair.a.await();
}

TEST_EACH(mrc_rule_7_keys_bounds_and_pd, 4) {
  use("a; b");
  Pair pair(kMrc);
  auto& [a, b] = pair;
  pair.connect();
  if (_i == 0) a.wr.wr.rdma.rkey = b.mr->lkey;
  if (_i == 1) a.wr.wr.rdma.remote_addr += kBytes - 7;
  if (_i == 2) a.wr.wr.rdma = {a.address(), a.mr->rkey};
  if (_i == 3) a.piece = {b.address(), 8, b.mr->lkey};
  if (_i == 3) return expect_refusal(a.post(), "another PD");
  a.post();
  a.await(IBV_WC_REM_ACCESS_ERR);
  expect_breach(std::array{"unknown", "bounds", "another PD"}[_i]);
}

TEST_EACH(mrc_rule_7_hint_in_use_under_each_error_convention, 2) {
  use(_i == 0 ? "a errors=minus1" : "a errors=errno");
  End end(kMrc, 0);
  api::HintValues hint{};
  end.values.hint = MRC(create_qp_hint)(end.context, &hint);
  end.step(IBV_QPS_INIT);
  const auto destroy = MRC(destroy_qp_hint);
  const int result = destroy(end.values.hint);
  const int error = errno;
  ck_assert(_i == 0 ? result == -1 && error == EBUSY : result == EBUSY && error != EBUSY);
  expect_breach("hint");
}

TEST(mrc_rule_7_versions_and_blocking_events) {
  use("a version=1.0.0");
  const End end(kMrc, 0);
  api::ContextVersions newer{api::api_version(1, 0, 1)};
  ck_assert_ptr_null(MRC(create_context)(end.verbs, &newer));
  expect_breach("not offered");

  std::atomic<bool> returned = false;
  ibv_async_event event{};
  const auto get = reinterpret_cast<int (*)(api::Context*, ibv_async_event*)>(symbol("mrc", "mrc_get_async_event"));
  std::thread waiter([&] { returned = get(end.context, &event) == 0; });
  end.expect_silence();
  ck_assert(!returned);
  set_port("a", 1, false);
  waiter.join();
  ck_assert_int_eq(event.event_type, IBV_EVENT_PORT_ERR);
  reinterpret_cast<void (*)(ibv_async_event*)>(symbol("mrc", "mrc_ack_async_event"))(&event);
}

TEST(rc_ends_must_agree) {
  expect_write_to_fail(kRc, "a; b", IBV_WC_REM_INV_REQ_ERR, "MTU",
                       [](End& a, End& /*b*/) { a.attr.path_mtu = IBV_MTU_512; });
  expect_write_to_fail(kRc, "a ece=3; b ece=3", IBV_WC_REM_INV_REQ_ERR, "ECE", [](End& a, End& /*b*/) {
    ibv_ece ece{};
    VERBS(ibv_query_ece)(a.qp, &ece);
    VERBS(ibv_set_ece)(a.qp, &ece);
  });
  const std::function<void(End&)> deafeners[] = {[](End& a) { a.attr.sq_psn = 1000; },
                                                 [](End& a) { a.attr.pkey_index = 1; },
                                                 [](End& a) { a.attr.ah_attr.grh.sgid_index = 2; }};
  for (const auto& deafen : deafeners) {
    expect_write_to_fail(kRc, "a; b", IBV_WC_RETRY_EXC_ERR, nullptr, [&](End& a, End& /*b*/) {
      a.attr.timeout = 10;
      deafen(a);
    });
  }
}

TEST(rc_waits_for_a_receive_and_error_flushes) {
  use("a; b");
  Pair pair(kRc);
  auto& [a, b] = pair;
  pair.connect();
  a.post(IBV_WR_RDMA_WRITE_WITH_IMM);
  a.expect_silence();
  b.post_receive();
  b.post_receive();
  a.await();
  b.await();
  b.step(IBV_QPS_ERR);
  b.await(IBV_WC_WR_FLUSH_ERR);
  a.bytes[0] = 1;
  a.post();
  a.expect_silence();
  ck_assert_int_eq(b.bytes[0], 0);
}

TEST(rc_unsignalled_sends_fill_the_queue_and_leaks_are_breaches) {
  use("a; b");
  Pair pair(kRc);
  pair.connect();
  pair.a.wr.send_flags = 0;
  for (int count = 0; count < 64; ++count) ck_assert_int_eq(pair.a.post(), 0);
  pair.a.expect_silence();
  ck_assert_int_eq(pair.a.post(), ENOMEM);
  expect_refusal(VERBS(ibv_destroy_cq)(pair.a.cq), "CQ");
  expect_refusal(VERBS(ibv_dealloc_pd)(pair.a.pd), "PD");
  expect_refusal(VERBS(ibv_close_device)(pair.a.verbs), "context");
}

TEST(rc_dead_port_raises_an_event_and_blocks_rtr) {
  use("a");
  End end(kRc, 0);
  ibv_async_event event{};
  const auto get = VERBS(ibv_get_async_event);
  fcntl(end.verbs->async_fd, F_SETFL, O_NONBLOCK);
  ck_assert(get(end.verbs, &event) == -1 && errno == EAGAIN);
  set_port("a", 1, false);
  ck_assert(get(end.verbs, &event) == 0 && event.event_type == IBV_EVENT_PORT_ERR);
  VERBS(ibv_ack_async_event)(&event);
  end.aim_at(end);
  end.step(IBV_QPS_INIT);
  const Time began = read_clock();
  ck_assert(end.step(IBV_QPS_RTR) == ETIMEDOUT && read_clock() - began >= 1s);
}

TEST(device_memory_is_stale_until_its_own_nic_reads) {
  use("a dmabuf=1 direct=/dd; b peermem=1");
  const DeviceMemory gpu(4096);
  const auto address = reinterpret_cast<uintptr_t>(gpu.addresses().data());
  Pair pair(kRc);
  auto& [a, b] = pair;
  pair.connect();
  ck_assert_ptr_nonnull(dlopen("libmlx5.so.1", RTLD_NOW | RTLD_NOLOAD));
  ck_assert_ptr_null(VERBS(ibv_reg_mr_iova2)(a.pd, gpu.addresses().data(), 4096, address, kAccess));
  const auto flush = [&](int index, const auto& register_it) {
    End end(kRc, index);
    end.connect(end);
    ibv_mr* mr = register_it(end.pd);
    end.wr.wr.rdma = {address, mr->rkey};
    end.post(IBV_WR_RDMA_READ);
    end.await();
    VERBS(ibv_dereg_mr)(mr);
    return gpu.contents()[0];
  };
  const auto as_peer = [&](ibv_pd* pd) {
    return VERBS(ibv_reg_mr_iova2)(pd, gpu.addresses().data(), 4096, address, kAccess);
  };
  const auto as_dmabuf = [&](ibv_pd* pd) {
    return VERBS(ibv_reg_dmabuf_mr)(pd, 0, 4096, address, gpu.dmabuf(), kAccess);
  };
  ibv_mr* target = as_peer(b.pd);
  a.bytes[0] = 1;
  a.wr.wr.rdma = {address, target->rkey};
  a.post();
  a.await();
  ck_assert(flush(0, as_dmabuf) == std::byte{0} && flush(1, as_peer) == std::byte{1});
  VERBS(ibv_dereg_mr)(target);
}

}  // namespace
}  // namespace braid::standin
