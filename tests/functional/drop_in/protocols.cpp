#include "abi/protocol_guard.h"
#include "functional/host/helpers.h"

namespace braid::test {
namespace {

using abi::ProtocolGuard;

constexpr int kNewest = 0;

std::string allowed_by(const char* list, int nccl_version = kNewest) {
  setenv("NCCL_PROTO", list, 1);
  return name_of(ProtocolGuard(kAllProtocols, "any", {}).apply(nccl_version).allowed);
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
  const ProtocolGuard::Result result = ProtocolGuard(safe, "any", {}).apply(kNewest);
  ck_assert(result.exports.at(0).by_braid && result.warnings.empty());
  ck_assert_uint_eq(result.allowed, safe);
}

TEST(list_that_allows_an_unsafe_protocol_is_narrowed_with_one_warning) {
  const ProtocolGuard guard(kSimple | kLl, "any", {});
  for (const auto& [given, narrowed] : {std::pair{"", "LL,Simple"},
                                        {"^LL", "Simple"},
                                        {"LL128", "LL,Simple"},
                                        {"Simple;allreduce:LL,LL128", "Simple;allreduce:LL"}}) {
    setenv("NCCL_PROTO", given, 1);
    const ProtocolGuard::Result result = guard.apply(kNewest);
    expect_text(std::getenv("NCCL_PROTO"), narrowed);
    ck_assert((result.allowed & kLl128) == 0 && result.warnings.size() == 1);
    expect_part(result.warnings[0], formatted("NCCL_PROTO={} allows LL128", given));
    ck_assert(guard.apply(kNewest).warnings.empty());
  }
}

TEST(send_and_receive_may_use_ll_only_where_it_is_safe) {
  constexpr const char* kBuffers = "NCCL_ALLOC_P2P_NET_LL_BUFFERS";
  setenv("NCCL_PROTO", "Simple", 1);
  for (const char* one : {"1", "0x1", " 01"}) {
    setenv(kBuffers, one, 1);
    ck_assert_uint_eq(ProtocolGuard(kSimple | kLl, "any", {}).apply(kNewest).allowed, kSimple | kLl);
    const ProtocolGuard::Result result = ProtocolGuard(kSimple, "any", {}).apply(kNewest);
    ck_assert(result.allowed == kSimple && result.warnings.size() == 1);
    expect_text(std::getenv(kBuffers), "0");
  }
}

}  // namespace
}  // namespace braid::test
