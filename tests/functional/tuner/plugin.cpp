// The installed tuner, through each of its tables.
#include <sys/stat.h>

#include "functional/host/helpers.h"
#include "functional/tuner/communicator.h"
#include "tuner/rule_file.h"

namespace braid::test {
namespace {

using namespace tuner;

constexpr int kTables = 5;
constexpr int kOldest = 2;
constexpr Cells kRingsAndTrees = cells_for(kTree, kAny) | cells_for(kRing, kAny);

struct Job {
  explicit Job(std::string_view rules) {
    unsetenv("NCCL_ALGO");
    unsetenv("NCCL_PROTO");
    setenv("NCCL_TUNER_CONFIG_FILE", scratch.write("rules.csv", rules).c_str(), 1);
  }
  Scratch scratch;
};

std::string choice_of(TunedCommunicator& comm, const Call& call, Cells usable = kRingsAndTrees) {
  ck_assert_int_eq(comm.result, BRAID_NCCL_SUCCESS);
  const Choice choice = comm.ask(call, usable);
  ck_assert_int_eq(comm.result, BRAID_NCCL_SUCCESS);
  return text_of(choice);
}

TEST_EACH(rule_applies_from_its_first_byte_to_its_last, kTables) {
  const Job job("allreduce,1K,64K,tree,ll,4,2,16\nbroadcast,0,*,ring,simple,-1,2-8,*\n");
  TunedCommunicator comm(kOldest + _i);
  for (const uint64_t bytes : {1024, 65536}) expect_text(choice_of(comm, {kAllReduce, bytes}), "tree/ll/4");
  for (const uint64_t bytes : {1023, 65537}) expect_text(choice_of(comm, {kAllReduce, bytes}), "*/*");
  expect_text(choice_of(comm, {kBroadcast, UINT64_MAX}), "ring/simple");
  TunedCommunicator larger(kOldest + _i, 9, 16, "librccl-tuner-braid.so");
  for (const int collective : {kAllReduce, kBroadcast}) expect_text(choice_of(larger, {collective, 2048}), "*/*");
  expect_text(TunedCommunicator::warnings, "");
}

TEST_EACH(no_match_changes_nothing, kTables) {
  const Job job("*,0,1M,ring,ll,4,-1,-1\n");
  TunedCommunicator comm(kOldest + _i);
  unsetenv("NCCL_TUNER_CONFIG_FILE");
  TunedCommunicator without_file(kOldest + _i);
  // Beyond all-reduce come send, receive and the vendors' own.
  for (const Call call : {Call{kReduce, 2 << 20}, Call{5, 8}, Call{15, 8}, Call{-1, 8}}) {
    expect_text(choice_of(comm, call), "*/*");
    ck_assert(comm.costs == TunedCommunicator::costs_for(kRingsAndTrees));
  }
  expect_text(choice_of(without_file, {kAllReduce, 8}), "*/*");
}

TEST_EACH(choice_that_is_ruled_out_is_never_revived, kTables) {
  const Job job(
      "allreduce,0,*,ring,ll128,1,-1,-1\nallreduce,0,*,collnet_chain,simple,2,-1,-1\n"
      "allreduce,0,99,tree,simple,3,-1,-1\nbroadcast,0,*,tree,simple,4,-1,-1\n");
  TunedCommunicator comm(kOldest + _i);
  constexpr Cells kUsable = kRingsAndTrees & ~cells_for(kAny, kLl128);
  expect_text(choice_of(comm, {kAllReduce, 8}, kUsable), "tree/simple/3");
  expect_text(choice_of(comm, {kAllReduce, 100}, kUsable), "*/*");
  ck_assert(comm.costs == TunedCommunicator::costs_for(kUsable));
  expect_text(choice_of(comm, {kAllReduce, 8}, kUsable | cells_for(kCollnetChain, kSimple)), "collnet_chain/simple/2");
  expect_text(choice_of(comm, {kBroadcast, 8}, offered(kBroadcast)), "*/*");
}

TEST(v2_goes_by_the_settings_for_want_of_costs) {
  const Job job("allreduce,0,*,tree,*,1,-1,-1\nallreduce,0,*,tree,ll128,2,-1,-1\nallreduce,0,*,ring,ll,3,-1,-1\n");
  const auto choice_with = [](const char* name, const char* value) {
    setenv(name, value, 1);
    TunedCommunicator comm(2);
    return choice_of(comm, {kAllReduce, 8});
  };
  expect_text(choice_with("NCCL_PROTO", "LL,LL128"), "tree/ll128/2");
  expect_text(choice_with("NCCL_ALGO", "^Tree"), "ring/ll/3");
  expect_text(choice_with("NCCL_PROTO", "Simple"), "*/*");
  expect_part(TunedCommunicator::warnings, "rules.csv:1: this release of the library needs both");
}

TEST(table_of_six_algorithms_is_not_overrun) {
  const Job job("allgather,0,*,pat,simple,-1,-1,-1\n");
  TunedCommunicator comm(3);
  expect_text(choice_of(comm, {kAllGather, 8}, offered(kAllGather)), "pat/simple");
  comm.algorithms = 6;
  expect_text(choice_of(comm, {kAllGather, 8}, offered(kAllGather)), "*/*");
}

TEST(wildcard_takes_the_cheapest_that_is_left) {
  const Job job("allreduce,0,9,ring,*,-1,-1,-1\nallreduce,10,19,*,simple,-1,-1,-1\nallreduce,20,*,*,*,200,-1,-1\n");
  TunedCommunicator comm(6);
  expect_text(choice_of(comm, {kAllReduce, 0}, kRingsAndTrees & ~cells_for(kAny, kLl)), "ring/ll128");
  expect_text(choice_of(comm, {kAllReduce, 10}), "tree/simple");
  // More channels would turn negative in NCCL.
  expect_text(choice_of(comm, {kAllReduce, 20}), "tree/ll/127");
}

TEST(batches_and_registration_choose_between_rules) {
  const Job job("reduce,0,*,ring,ll,1,-1,-1,2,-1\nreduce,0,*,ring,ll,2,-1,-1,-1,1\nreduce,0,*,ring,ll,3,-1,-1\n");
  TunedCommunicator comm(4);
  expect_part(TunedCommunicator::warnings, "rules.csv:2: the rule depends on regBuff, which each rank works out alone");
  expect_text(choice_of(comm, {kReduce, 8, 2, true}), "ring/ll/1");
  expect_text(choice_of(comm, {kReduce, 8, 1, true}), "ring/ll/2");
  expect_text(choice_of(comm, {kReduce, 8, 3, false}), "ring/ll/3");
}

TEST(chunk_follows_the_rule_that_was_chosen) {
  const Job job("allreduce,1M,*,ring,simple,-1,-1,-1,-1,-1,64K\n");
  TunedCommunicator comm(6);
  comm.ask({kAllReduce, 1 << 20}, kRingsAndTrees);
  ck_assert_uint_eq(comm.chunk_for(kAllReduce, kRing, kSimple, 7), 65536);
  ck_assert_uint_eq(comm.chunk_for(kAllReduce, kTree, kSimple, 7), 7);
  ck_assert_uint_eq(comm.chunk_for(kBroadcast, kRing, kSimple, 7), 7);
  comm.ask({kAllReduce, 8}, kRingsAndTrees);
  ck_assert_uint_eq(comm.chunk_for(kAllReduce, kRing, kSimple, 7), 7);
  expect_text(TunedCommunicator::warnings, "");
  const TunedCommunicator older(5);
  expect_part(TunedCommunicator::warnings, "takes no chunk size");
}

TEST_EACH(file_that_is_missing_or_wrong_fails_init, kTables) {
  const Job job("allreduce,0,1M,ring,ll,4,-1,-1\n\nallreduce,0,1M,rnig,ll,4,-1,-1\n");
  const auto refusal = [&](const std::string& name) {
    setenv("NCCL_TUNER_CONFIG_FILE", job.scratch.path(name).c_str(), 1);
    ck_assert_int_eq(TunedCommunicator(kOldest + _i).result, BRAID_NCCL_INVALID_USAGE);
    return std::exchange(TunedCommunicator::warnings, "");
  };
  expect_part(refusal("rules.csv"), "rules.csv:3: algorithm is \"rnig\"; write one of tree, ring");
  expect_part(refusal("absent"), "absent: No such file");
  expect_part(refusal("."), "Is a directory");
  ck_assert_int_eq(::mkfifo(job.scratch.path("pipe").c_str(), 0600), 0);
  expect_part(refusal("pipe"), "it is a pipe");
  std::filesystem::resize_file(job.scratch.write("huge", ""), kMaxFileBytes + 1);
  expect_part(refusal("huge"), "beyond the limit of 8M");
  job.scratch.write("wide", std::string_view("\xff\xfe#\0", 4));
  expect_part(refusal("wide"), "UTF-16");
}

TEST(edit_reaches_no_communicator_while_another_lives) {
  const Job job("reduce,0,*,ring,ll,-1,-1,-1\n");
  {
    const TunedCommunicator first(6);
    job.scratch.write("rules.csv", "reduce,0,*,ring,simple,-1,-1,-1\n");
    TunedCommunicator second(6);
    expect_text(choice_of(second, {kReduce, 8}), "ring/ll");
  }
  TunedCommunicator later(6);
  expect_text(choice_of(later, {kReduce, 8}), "ring/simple");
}

}  // namespace
}  // namespace braid::test
