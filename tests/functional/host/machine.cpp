#include "host/machine.h"

#include <sched.h>

#include <algorithm>
#include <array>

#include "functional/host/helpers.h"

namespace braid::test {
namespace {

namespace fs = std::filesystem;

size_t cpus_in_affinity() {
  std::array<cpu_set_t, 8> mask{};
  ck_assert_int_eq(::sched_getaffinity(0, sizeof mask, mask.data()), 0);
  return CPU_COUNT_S(sizeof mask, mask.data());
}

TEST(without_a_quota_the_affinity_counts) {
  const Scratch root;
  ck_assert_uint_eq(host::usable_cpus(root.root()), cpus_in_affinity());
  root.write("proc/self/cgroup", "junk\n4:cpu:/job\n0::/job\n");
  root.write("sys/fs/cgroup/job/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "-1\n");
  root.write("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
  ck_assert_uint_eq(host::usable_cpus(root.root()), cpus_in_affinity());
}

TEST(tightest_quota_up_the_tree_counts_rounded_up) {
  const Scratch root;
  root.write("proc/self/cgroup", "0::/job/step\n");
  root.write("sys/fs/cgroup/job/step/cpu.max", "150000 100000\n");
  ck_assert_uint_eq(host::usable_cpus(root.root()), std::min<size_t>(cpus_in_affinity(), 2));
  root.write("sys/fs/cgroup/job/cpu.max", "50000 100000\n");
  ck_assert_uint_eq(host::usable_cpus(root.root()), 1);
}

TEST(version_1_quota_counts_though_a_container_hides_the_group) {
  const Scratch root;
  root.write("proc/self/cgroup", "3:cpu,cpuacct:/docker/abc\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  ck_assert_uint_eq(host::usable_cpus(root.root()), 1);
}

TEST(nic_with_no_speed_counts_as_ten_gigabits) {
  const Scratch root;
  root.write("sys/class/net/fast/speed", "200000\n");
  root.write("sys/class/net/veth/speed", "-1\n");
  ck_assert_int_eq(host::nic_facts("fast", root.root()).megabits, 200000);
  ck_assert_int_eq(host::nic_facts("veth", root.root()).megabits, 10000);
  ck_assert_int_eq(host::nic_facts("lo", root.root()).megabits, 10000);
}

TEST(pci_path_is_the_nearest_pci_function) {
  const Scratch root;
  const std::string bridge = "sys/devices/pci0000:00/0000:00:01.0";
  const std::string function = bridge + "/0000:01:00.0";
  fs::create_symlink("../bus/pci", root.path(bridge + "/subsystem"));
  fs::create_symlink("../bus/pci", root.path(function + "/subsystem"));
  fs::create_symlink("../bus/virtio", root.path(function + "/virtio0/subsystem"));
  fs::create_symlink(root.path(function), root.path("sys/class/net/eth0/device"));
  fs::create_symlink(root.path(function + "/virtio0"), root.path("sys/class/net/eth1/device"));
  expect_text(host::nic_facts("eth0", root.root()).pci_path, root.path(function));
  expect_text(host::nic_facts("eth1", root.root()).pci_path, root.path(function));
  expect_text(host::nic_facts("lo", root.root()).pci_path, "");
}

}  // namespace
}  // namespace braid::test
