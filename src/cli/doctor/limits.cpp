// The limits on locked memory and on descriptors, which a job inherits from where it starts.
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/number.h"
#include "cli/doctor/checks.h"

namespace braid::cli::doctor {
namespace {

/// NCCL registers several MiB for each channel and peer.
constexpr rlim_t kLeastLocked = rlim_t{1} << 30U;
constexpr rlim_t kAmpleLocked = rlim_t{16} << 30U;
constexpr rlim_t kLeastDescriptors = 1024;
constexpr rlim_t kAmpleDescriptors = 4096;

rlimit limit_on(int resource) {
  rlimit limit{};
  require_system(::getrlimit(resource, &limit) == 0, "read a limit");
  return limit;
}

/// CAP_IPC_LOCK lifts the limit, but not from inside a user namespace, so the kernel is asked. No page is touched.
bool may_lock(size_t bytes) {
  void* pages = ::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
  return pages != MAP_FAILED && ::munmap(pages, bytes) == 0;
}

void check_locked_memory(Exam& exam) {
  const rlimit limit = limit_on(RLIMIT_MEMLOCK);
  if (limit.rlim_cur == RLIM_INFINITY) return exam.ok(Check::memlock, "", "locked memory is unlimited");
  const std::string text = "locked memory is limited to " + size_text(limit.rlim_cur);
  if (limit.rlim_cur >= kAmpleLocked) return exam.ok(Check::memlock, "", text);
  const std::vector<NicPort> ports = selected_ports(exam.settings);
  if (ports.empty() || ports[0].fabric == Fabric::ip) return exam.ok(Check::memlock, "", text + ", but TCP locks none");
  if (may_lock(limit.rlim_cur + 1))
    return exam.ok(Check::memlock, "", text + ", but not for a process with CAP_IPC_LOCK, as this one is");
  exam.add({Check::memlock, limit.rlim_cur < kLeastLocked ? Verdict::fault : Verdict::warning, "",
            text + ", and RDMA locks every buffer",
            limit.rlim_max == RLIM_INFINITY
                ? "run `ulimit -l unlimited` where the job starts"
                : "make `ulimit -l` unlimited: `* - memlock unlimited` in /etc/security/limits.conf, "
                  "LimitMEMLOCK=infinity for the launcher's service, or `--ulimit memlock=-1` for a container"});
}

// braid raises the soft limit by itself.
void check_descriptors(Exam& exam) {
  const rlim_t limit = limit_on(RLIMIT_NOFILE).rlim_max;
  const std::string text = formatted("a process may open {} descriptors", limit);
  if (limit >= kAmpleDescriptors) return exam.ok(Check::descriptors, "", text);
  exam.add({Check::descriptors, limit < kLeastDescriptors ? Verdict::fault : Verdict::warning, "",
            text + ", and a rank needs up to four for each peer",
            "raise `ulimit -Hn`: `* - nofile 131072` in /etc/security/limits.conf, or LimitNOFILE for the "
            "launcher's service"});
}

}  // namespace

void check_limits(Exam& exam) {
  exam.isolate({Check::memlock}, "listing the NICs", [&] { check_locked_memory(exam); });
  check_descriptors(exam);
}

}  // namespace braid::cli::doctor
