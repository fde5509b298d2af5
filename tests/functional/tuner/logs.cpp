// The layouts of nccl-tests and rccl-tests.
#include "functional/tuner/log_text.h"

namespace braid::test {
namespace {

TEST(columns_are_taken_from_the_header) {
  for (
      const char* table : {
          "# size count type time algbw busbw error time algbw busbw error\n8 2 float 17.5 .5 .75 1e-07 18 1 1 0e+00\n",
          "# size count type redop time algbw busbw error time algbw busbw error\n8 2 float 17.5 .5 .75 0 18 1 1 N/A\n",
          "# size count type root cputime algbw busbw #wrong cputime algbw busbw #wrong timestamp\n"
          "8 2 int8 0 1.75e+01 .5 7.5e-01 0 18 1 1 0  2025-01-01 10:00:00\n",
          "# size count type redop root time algbw busbw #wrong i_min i_max i_p99 i_cv% time algbw busbw #wrong i_min "
          "i_max i_p99 i_cv%\n8 2 half none -1 17.5 .5 .75 0 1 2 3 4 18 1 1 0 5 6 7 8\n",
          "rccl-tests: Version develop\n# size count type redop root time algbw busbw #wrong time algbw busbw #wrong "
          "algo "
          "proto nchannels\n8 2 float sum -1 17.5 .5 .75 0 18 1 1 0 Direct SIMPLE 4\n",
      })
    expect_text(meaning_of(log_with(table)), kMeaning);
  const std::string half = "# size count type redop root time algbw busbw #wrong\n8 2 float sum -1 18 .5 .75 N/A\n";
  expect_text(meaning_of(log_with("#   in-place\n" + half)), "allreduce 3/2 whole; 8: 0 0.75 / 18");
  expect_text(meaning_of(log_with("#   out-of-place\n" + half)), "allreduce 3/2 whole; 8: 18 0.75 / 0");
}

TEST(row_is_put_together_around_other_output) {
  for (const char* row : {
           "8 2 float sum -17seas:11:11 [0] NCCL INFO 4 Bytes -> Algo 1\ngpu2:1:2 [0] NCCL INFO a # b\n"
           "  17.5 .5 .75 07seas:11:11 [0] NCCL INFO x\n  18 1 1 0\n",
           "8 2 float sum -1\n[2025-01-01 10:00:00] gpu2:13:14 [0] misc/a.cc:7 NCCL WARN 1 2\n 17.5 .5 .75 0 18 1 1 "
           "0\n",
           "8 2 float sum -1 17.5 .5 .75 0other:1:1 [0] NCCL INFO x\nlibfabric:1 warns\n 18 1 1 N/Aother:1:1 [0] NCCL "
           "INFO y\n",
       })
    for (const char* stamp : {"", "2025-01-01T10:00:00Z ", "[10:00:00] "})
      expect_text(meaning_of(prefixed(stamp, log_with(kColumns + row))), kMeaning);
  const auto tagged = [](const std::string& tag, const std::string& row) {
    return meaning_of(prefixed(tag, kHead + kColumns) + row + prefixed(tag, kFoot));
  };
  expect_text(
      tagged(
          "[1,0]<stdout>:",
          "[1,0]<stdout>:8 2 float sum -1[1,1]<stdout>:9 9 9\n[1,0]<stdout>: 17.5 .5 .75 0[1,0]<stdout>: 18 1 1 0\n"),
      kMeaning);
  expect_text(
      tagged("[0] ", "[0] 8 2 float sum -1[0]  17.5 .5 .75 0[0] 7seas:1:1 [0] NCCL INFO x\n[0]  18 1 1 0[0] \n"),
      kMeaning);
}

TEST(one_file_may_hold_several_runs) {
  const std::string log = log_with(kColumns + kRow);
  expect_text(meaning_of(kHead + log + log), formatted("allreduce 0/0 cut | {0} | {0}", kMeaning));
  std::string mixed;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) mixed += formatted("a: {0}\nb: {0}\n", line);
  expect_text(meaning_of(mixed), formatted("{0} | {0}", kMeaning));
}

TEST(wrong_and_cut_runs_are_told_and_not_learnt_from) {
  const std::string table = kColumns + kRow;
  expect_text(refusal(log_with(table)), "none");
  expect_part(refusal(log_with(table + "16 4 float sum -1 1 1 1 0 1 1 1 1e+06\n")), "has wrong results");
  expect_part(refusal(kHead + table + "# Out of bounds values : 2 FAILED\n"), "has wrong results");
  expect_part(refusal(kHead + table), "did not finish");
  expect_text(meaning_of(log_with(kRow)), "allreduce 0/0 cut");
  expect_part(refusal(log_with(table + "16 4 float sum -1 1 1 1 0\n" + kRow)), "has lost rows");
  expect_part(refusal(log_with("#  Rank 3 Group 1 Pid 1 on gpu2 device 1\n" + table)), "give --nodes");
  expect_part(refusal(table + kFoot), "give --collective");
  expect_part(refusal("# nThread 1 warmup iters: 5 iters: 20 agg iters: 8\n" + table + kFoot), "without -m");
  expect_part(refusal("TOKEN=1\n"), "no results of nccl-tests");
}

TEST(json_of_nccl_tests_is_read) {
  const std::string text = R"({"version":2,"args":["/opt/all_reduce_perf","-b"],
    "env":["NCCL_ALGO=Tree","NCCL_PROTO=LL","NCCL_MAX_NCHANNELS=4","TOKEN=hush"],
    "config":{"nthreads":1,"ngpus":4,"devices":[{"hostname":"a"},{"hostname":"b"}]},
    "results":[{"size":8,"out_of_place":{"time":17.5,"alg_bw":"nan","bus_bw":0.75,"nwrong":0.0},"in_place":{"time":18}},
               {"size":16,"out_of_place":null,"in_place":{"cpu_time":2,"bus_bw":1,"nwrong":null}}],
    "out_of_bounds":{"count":0,"okay":"true"}})";
  expect_text(meaning_of(text), "allreduce 8/2 whole checked; 8: 17.5 0.75 / 18; 16: 0 1 / 2");
  expect_text(text_of(*cli::read_runs("log", text)[0].forced), "tree/ll/4");
  const std::string cut = refusal_of([&] { meaning_of(text.substr(0, text.find("hush") + 4)); });
  expect_part(cut, "not whole JSON");
  ck_assert(cut.find("hush") == std::string::npos);
}

TEST(json_and_csv_of_rccl_tests_are_read) {
  constexpr const char* kWanted = "allreduce 16/2 whole checked; 8: 17.5 0.75 / 18";
  const char* record =
      R"("name":"AllReduce","nodes":2,"ranks":8,"gpusPerRank":2,"size":8,"algBw":1,"busBw":0.75,"wrong":"0")";
  expect_text(meaning_of(formatted(R"([{{{0},"inPlace":0,"time":17.5}},{{{0},"inPlace":1,"time":18}}])", record)),
              kWanted);
  for (const char* nodes : {"nodes,", ""})
    expect_text(
        meaning_of(formatted(
            "numCycle,collective,{}ranks,rankspernode,gpusperrank,size,type,redop,inplace,time,algbw,busbw,#wrong\n"
            "0,\"AllReduce\",2,8,4,2,8,\"float\",\"sum\",0,17.5,1,0.75,\"0\"\n"
            "0,\"AllReduce\",2,8,4,2,8,\"float\",\"sum\",1,18,1,1,\"N/A\"\n",
            nodes)),
        kWanted);
}

}  // namespace
}  // namespace braid::test
