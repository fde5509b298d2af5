// A job's nodes and ranks are known only where its log proves them.
#include "functional/tuner/log_text.h"

namespace braid::test {
namespace {

const std::string kOpening = "# Collective test starting: all_reduce_perf\n# nThread 1 nGpus 1\n";
const std::string kTable = kColumns + kRow + kFoot;

/// Of a job with two GPUs on each host.
std::string listed(std::initializer_list<int> ranks, const char* model = "H100") {
  std::string text;
  for (const int rank : ranks)
    text += formatted("#  Rank {} Group 0 Pid 1 on gpu{} device {} [0x1{}] NVIDIA {}\n", rank, rank / 2, rank % 2,
                      rank % 2, model);
  return text;
}

/// As `RANKS/NODES`, for each run.
std::string shape_of(const std::string& text) {
  std::string shapes;
  for (const Run& run : cli::read_runs("log", text))
    shapes += formatted("{}{}/{}", shapes.empty() ? "" : " ", run.ranks, run.nodes);
  return shapes;
}

TEST(whole_list_proves_the_shape) {
  expect_text(shape_of(listed({0, 1, 2, 3}) + kTable), "4/2");
  expect_text(shape_of(listed({2, 0, 3, 1}) + kTable), "4/2");
  expect_text(shape_of(listed({0, 1}) + "...\n" + listed({2, 3}) + "a:1:1 [0] NCCL INFO x\n...\n" + kTable), "4/2");
}

TEST(cut_list_proves_nothing) {
  for (const std::string& head :
       {std::string(), listed({71}), listed({2, 3}), listed({0, 1, 6, 7}), listed({0, 1}) + "...\n",
        listed({0, 1}) + "\n# [snip]\n", "# nThread 2 nGpus 2\n" + listed({0, 1})}) {
    const std::string log = head + kTable;
    expect_text(shape_of(log), "0/0");
    cli::LearnOptions options;
    options.collective = "allreduce";
    expect_part(refusal(log, options), "; give --nodes and --ranks");
    options.nodes = 4;
    expect_part(refusal(log, options), "; give --ranks");
    options.ranks = 2;
    expect_part(refusal(log, options), "cannot have 2 ranks on 4 nodes");
    options.ranks = 8;
    expect_text(refusal(log, options), "none");
  }
  expect_text(shape_of(prefixed("0: ", listed({0, 1})) + "(...)\n" + prefixed("0: ", kTable)), "0/0");
}

TEST(bus_bandwidth_shows_a_list_that_lost_its_end) {
  const auto shape_with = [](const char* busbw) {
    return shape_of(listed({0, 1, 2, 3}) + kColumns +
                    formatted("1000000 250000 float sum -1 100.0 10.00 {0} 0 100.0 10.00 {0} 0\n", busbw) + kFoot);
  };
  for (const char* of_four : {"15.00", "15.01", "7.50", "7.51", "10.00"}) expect_text(shape_with(of_four), "4/2");
  for (const char* of_eight : {"17.50", "8.75"}) expect_text(shape_with(of_eight), "0/0");
}

TEST(hosts_that_may_not_be_nodes_are_not_counted) {
  const std::string same_name =
      "# Rank 0 Pid 1 on localhost device 0 [0x10] A\n# Rank 1 Pid 1 on localhost device 0 [0x10] A\n";
  for (const std::string& list : {same_name, listed({0}) + "# Rank 1 Group 0 Pid 1 on gp\n"})
    expect_text(shape_of(list + kTable), "2/0");
  expect_part(refusal(kOpening + same_name + kTable), "may have one name; give --nodes");
  expect_text(shape_of(listed({0, 1, 2, 3}, "GB200") + kTable), "4/0");
  expect_text(shape_of(listed({0, 1}, "GB200") + kTable), "2/1");
  const auto saved = [](int rank, const char* host) {
    return shape_of(formatted(R"({{"results":[],"config":{{"nthreads":1,"ngpus":2,"devices":[
      {{"rank":0,"hostname":"a","device":0,"device_hex":"10"}},{{"rank":{},"hostname":"{}","device":0,"device_hex":"10"}}]}}}})",
                              rank, host));
  };
  expect_text(saved(2, "b"), "4/2");
  expect_text(saved(2, "a"), "4/0");
  expect_text(saved(6, "b"), "0/0");
}

TEST(nccls_own_count_is_proof) {
  const std::string count =
      "gpu0:1:1 [0] NCCL INFO comm 0x1 rank 0 nRanks 4 nNodes 1 localRanks 4 localRank 0 MNNVL 1\n";
  expect_text(shape_of(listed({0, 1, 2, 3}, "GB200") + count + kTable), "4/1");
  expect_text(shape_of(prefixed("0: ", listed({3}) + count + kTable)), "4/1");
}

TEST(copies_without_mpi_are_not_one_job) {
  const std::string first = listed({0});
  const std::string second = "#  Rank 0 Group 0 Pid 1 on other device 0 [0x10] NVIDIA H100\n";
  const std::string tables = kColumns + kColumns + kRow + kRow + kFoot + kFoot;
  const std::string logs[] = {kOpening + kOpening + first + second + tables,
                              kOpening + first + kOpening + second + tables,
                              kOpening + kOpening + first + second + kTable + kTable,
                              kOpening + first + kColumns + kOpening + second + kTable + kRow + kFoot};
  for (const std::string& log : logs) {
    ck_assert(shape_of(log).starts_with("0/0"));
    expect_part(refusal(log, {.collective = "allreduce", .nodes = 2, .ranks = 2}), "build nccl-tests with MPI=1");
  }
  expect_text(shape_of(kOpening + first + kTable + kOpening + second + kTable), "1/1 1/1");
  expect_text(refusal(kOpening + first + kTable + kFoot), "none");
}

}  // namespace
}  // namespace braid::test
