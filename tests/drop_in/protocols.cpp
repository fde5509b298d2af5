#include "abi/protocol_guard.h"
#include "host/helpers.h"

namespace braid::test {
namespace {

using abi::ProtocolGuard;

constexpr int kNewest = 0;

std::string allowed_by(const char* list, int nccl_version = kNewest) {
  setenv("NCCL_PROTO", list, 1);
  return name_of(ProtocolGuard(kAllProtocols, "any", {}).allowed(nccl_version));
}

TEST(list_is_read_as_nccl_reads_it) {
  expect_text(allowed_by("simple"), "Simple");
  expect_text(allowed_by("Simple,,ll128"), "LL128,Simple");
  expect_text(allowed_by("^LL"), "LL128,Simple");
  expect_text(allowed_by("^ll,LL128"), "Simple");
  expect_text(allowed_by("^LL, LL128"), "LL128,Simple");
  for (const char* all : {"", "^", ";", ":"}) expect_text(allowed_by(all), "LL,LL128,Simple");
}

TEST(protocol_is_allowed_if_any_collective_may_use_it) {
  expect_text(allowed_by("Simple;AllReduce:LL"), "LL,Simple");
  expect_text(allowed_by("Simple;reduce:^LL;"), "LL128,Simple");
  expect_text(allowed_by("Simple;reduce:LL;reduce:Simple"), "Simple");
  expect_text(allowed_by("allreduce:Simple"), "LL,LL128,Simple");
  expect_text(allowed_by("broadcast:LL;reduce:LL;allgather:LL;reducescatter:LL;allreduce:LL"), "LL");
}

TEST(older_nccl_knows_no_collectives) {
  expect_text(allowed_by("^LL128;allreduce:Simple", 22403), "LL,Simple");
  expect_text(allowed_by("^LL128;allreduce:Simple", 22304), "LL,LL128,Simple");
}

TEST_EACH(what_is_exported_allows_just_the_safe_set, 3) {
  const Protocols safe = kSimple | static_cast<Protocols>(_i) * kLl;
  clearenv();
  const ProtocolGuard guard(safe, "any", {});
  ck_assert(guard.export_list()->by_braid);
  ck_assert_uint_eq(guard.allowed(kNewest), safe);
}

TEST(send_and_receive_may_use_ll_only_where_it_is_safe) {
  setenv("NCCL_PROTO", "Simple", 1);
  for (const char* one : {"1", "0x1", " 01"}) {
    setenv("NCCL_ALLOC_P2P_NET_LL_BUFFERS", one, 1);
    expect_part(refusal_of([] { ProtocolGuard(kSimple, "any", {}).allowed(kNewest); }),
                "set NCCL_ALLOC_P2P_NET_LL_BUFFERS=0");
    ck_assert_uint_eq(ProtocolGuard(kSimple | kLl, "any", {}).allowed(kNewest), kSimple | kLl);
  }
  setenv("NCCL_ALLOC_P2P_NET_LL_BUFFERS", "0", 1);
  ck_assert_uint_eq(ProtocolGuard(kSimple, "any", {}).allowed(kNewest), kSimple);
}

}  // namespace
}  // namespace braid::test
