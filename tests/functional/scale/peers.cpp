// What one rank holds for many peers, and for many communicators.
#include <sys/resource.h>

#include <filesystem>

#include "functional/harness/link.h"
#include "functional/host/helpers.h"
#include "scale/job.h"
#include "suite.h"

namespace braid::test {
namespace {

/// The control thread's, a transport's, the counters' and the workers'.
constexpr long kFixedDescriptors = 20;

scale::Figures run(scale::Job job, const Variables& variables) {
  job.plugin = installed_plugin();
  job.deadline_seconds = 200;
  export_all(variables);
  const auto [outcome, figures] = scale::run(job);
  ck_assert_msg(outcome.status == cli::Status::pass, "%s", outcome.detail.c_str());
  const scale::Usage& usage = figures.usage;
  report(formatted("{} peers in each of {} communicators: {} descriptors, {} TCP connections, {} KiB", job.peers,
                   job.communicators, usage.descriptors, usage.tcp_connections, usage.resident_bytes >> 10));
  ck_assert_int_eq(usage.listening_ports, 1);
  return figures;
}

rlimit descriptor_limits() {
  rlimit limits{};
  ::getrlimit(RLIMIT_NOFILE, &limits);
  return limits;
}

TEST_EACH(peer_on_tcp_costs_4_descriptors_and_256_kib_under_the_usual_limit, 2) {
  const long peers = sanitized() ? 128 : 1024;
  if (descriptor_limits().rlim_max < 8192) return skip_part("1,024 peers need a hard limit of 8,192 descriptors");
  const auto lower_limit = [&](bool /*hub*/) {
    const rlimit usual{static_cast<rlim_t>(peers), descriptor_limits().rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &usual);
  };
  const scale::Job job{.peers = static_cast<size_t>(peers), .prepare = lower_limit};
  // A busy machine must not cause a failover, which would add sockets.
  const scale::Figures figures =
      run(job, {{"BRAID_NICS", "lo"}, {"BRAID_WORKERS", _i == 0 ? "0" : "2"}, {"BRAID_PATH_TIMEOUT", "30s"}});
  const scale::Usage& usage = figures.usage;
  ck_assert_int_le(figures.descriptors_left, 1);
  // Peers in processes of their own would each have a control socket too.
  ck_assert_int_le(usage.descriptors - static_cast<long>(job.processes), 3 * peers + kFixedDescriptors);
  if (sanitized()) return skip_part("a sanitizer has memory of its own");
  ck_assert_int_le(usage.resident_bytes, peers * (256 << 10));
}

TEST(communicators_share_one_control_socket_for_each_process) {
  const std::string verbs = formatted("{}/tests/standin/verbs/.libs/libverbs.so", std::getenv("TEST_BUILDDIR"));
  if (!std::filesystem::exists(verbs)) return skip_part("the control sockets are counted on verbs, which is not built");
  const Scratch sysfs;
  const scale::Job job{.peers = 4, .communicators = sanitized() ? size_t{5} : 50, .rounds = 1};
  const scale::Usage usage = run(job, {{"STANDIN_NICS", "a"},
                                       {"STANDIN_SYSFS", sysfs.root()},
                                       {"NCCL_IBVERBS_LIB", verbs},
                                       {"NCCL_SOCKET_IFNAME", "lo"},
                                       {"BRAID_BACKEND", "ib"},
                                       {"BRAID_PATH_TIMEOUT", "30s"}})
                                 .usage;
  // Two processes that first call each other at the same moment may keep two.
  ck_assert_int_le(usage.tcp_connections, 2 * job.processes);
}

TEST(small_job_keeps_its_limit_on_descriptors) {
  run_alone([] {
    const rlimit usual{std::min<rlim_t>(1024, descriptor_limits().rlim_max), descriptor_limits().rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &usual);
    Rank rank;
    Link(rank.context, 0, 0).move(kGpuBytes, 2);
    expect(descriptor_limits().rlim_cur == usual.rlim_cur, "the limit was raised to {}", descriptor_limits().rlim_cur);
  });
}

}  // namespace
}  // namespace braid::test
