#include "host/topology.h"

#include <algorithm>
#include <random>

#include "functional/machine/board.h"

namespace braid::test {
namespace {

using Nics = std::vector<host::PlacedNic>;

/// Such as "a0+a1 b0".
std::string devices_of(const Nics& nics, size_t most = 4) {
  std::string text;
  for (const auto& device : host::group_nics(nics, most)) {
    for (const size_t nic : device) text += nics.at(nic).name + "+";
    text.back() = ' ';
  }
  return text.substr(0, text.size() - 1);
}

void set_functions(Nics& nics, const std::vector<int>& pattern) {
  for (size_t i = 0; i < nics.size(); ++i) nics[i].function = pattern[i % pattern.size()];
}

/// Like AWS's p5.
std::vector<Package> four_efas_for_each_gpu() {
  Package package(4, {kEfa, kEfa, kEfa, kEfa, kNvidiaGpu});
  std::vector packages{package, package};
  packages.back().push_back({kNvSwitch, kNvSwitch, kBmcDisplay});
  return packages;
}

TEST_EACH(each_gpu_gets_the_nics_of_its_switch_in_whatever_order_they_come, 4) {
  Board board(four_efas_for_each_gpu());
  set_functions(board.nics, {0, 1});
  if (_i > 0) std::shuffle(board.nics.begin(), board.nics.end(), std::mt19937(_i));
  expect_text(devices_of(board.nics),
              "a0+a1+a2+a3 b0+b1+b2+b3 c0+c1+c2+c3 d0+d1+d2+d3 e0+e1+e2+e3 f0+f1+f2+f3 g0+g1+g2+g3 h0+h1+h2+h3");
}

TEST_EACH(a_position_has_one_function_however_bus_ids_are_dealt, 6) {
  Board board(four_efas_for_each_gpu());
  std::vector pattern{0, 0, 1, 1};
  for (int i = 0; i < _i; ++i) std::ranges::next_permutation(pattern);
  set_functions(board.nics, pattern);
  for (const size_t most : {4, 2}) {
    const auto devices = host::group_nics(board.nics, most);
    ck_assert_uint_eq(devices.size(), 32 / most);
    for (const auto& device : devices)
      for (size_t position = 0; position < most; ++position)
        ck_assert_uint_eq(board.nics[device.at(position)].function, position % 2);
  }
}

TEST(eight_amd_dies_leave_four_slingshot_nics_apart) {
  const Board board({Package(4, {kAmdDie, kAmdDie, kSlingshot})});
  expect_text(devices_of(board.nics), "a0 b0 c0 d0");
}

TEST(four_superchips_have_a_nic_each) {
  const Board board(std::vector(4, Package{{kNvidiaGpu}, {kSlingshot}}));
  expect_text(devices_of(board.nics), "b0 d0 f0 h0");
}

TEST(nics_on_other_bridges_go_to_the_gpu_of_their_package) {
  const Board board(std::vector(2, Package{{kNvidiaGpu}, {kEfa}, {kEfa}}));
  expect_text(devices_of(board.nics), "b0+c0 e0+f0");
}

TEST(two_gpus_share_the_nics_of_their_switch) {
  Board board({Package(1, {kNvidiaGpu, kNvidiaGpu, kEfa, kEfa, kEfa, kEfa})});
  expect_text(devices_of(board.nics), "a0+a1 a2+a3");
  set_functions(board.nics, {1, 1, 0, 0});
  expect_text(devices_of(board.nics), "a2+a0 a3+a1");
}

TEST(a_missing_nic_shrinks_only_its_own_device) {
  Board board({Package(3, {kEfa, kEfa, kEfa, kEfa, kNvidiaGpu})});
  set_functions(board.nics, {0, 1});
  board.nics.erase(board.nics.begin() + 5);
  expect_text(devices_of(board.nics), "a0+a1+a2+a3 b0+b3+b2 c0+c1+c2+c3");
}

TEST(a_share_above_the_limit_is_split_evenly) {
  const Board board({Package(1, {kAmdAccelerator, kEfa, kEfa, kEfa, kEfa, kEfa})});
  expect_text(devices_of(board.nics, SIZE_MAX), "a0+a1+a2+a3+a4");
  expect_text(devices_of(board.nics, 4), "a0+a1+a2 a3+a4");
  expect_text(devices_of(board.nics, 1), "a0 a1 a2 a3 a4");
  expect_text(devices_of(board.nics, 0), "a0 a1 a2 a3 a4");
}

TEST(a_far_nic_does_not_join_near_ones) {
  const Board board({{{kAmdDie, kEfa, kEfa}, {kEfa}}});
  expect_text(devices_of(board.nics), "a0+a1 b0");
}

TEST(with_as_many_gpus_as_nics_none_are_joined) {
  const Board board({{{kNvidiaGpu, kEfa, kEfa}, {kNvidiaGpu}}});
  expect_text(devices_of(board.nics), "a0 a1");
}

TEST(without_a_gpu_none_are_joined) {
  const Board board({Package(1, {kBmcDisplay, kEfa, kEfa, kEfa}), Package(1, {kNvSwitch, kEfa, kEfa, kEfa})});
  expect_text(devices_of(board.nics), "a0 a1 a2 b0 b1 b2");
}

TEST(nics_of_unknown_place_stand_alone_and_last) {
  Board board({Package(1, {kNvidiaGpu, kEfa, kEfa})});
  board.nics.insert(board.nics.begin(), {{"x10", ""}, {"x2", ""}, {"absent", "0009:00:00.0"}});
  expect_text(devices_of(board.nics), "a0+a1 absent x2 x10");
  expect_text(devices_of({}), "");
}

TEST(an_unreadable_tree_loses_no_nic) {
  const Board board({Package(1, {kNvidiaGpu, kEfa, kEfa})});
  std::ofstream(std::getenv("HWLOC_XMLFILE")) << "<topology version=\"2.0\"><object";
  expect_text(devices_of(board.nics), "a0 a1");
}

TEST(this_machines_tree_loads) { expect_text(devices_of({{"a", "fffe:00:00.0"}, {"b", "fffe:00:01.0"}}), "a b"); }

TEST(a_pci_path_is_resolved_or_empty) {
  const Scratch root;
  const std::string device = root.write("sys/devices/pci0000:00/0000:00:01.0/0000:1a:00.0", "");
  std::filesystem::create_symlink(device, root.path("sys/bus/pci/devices/0000:1a:00.0"));
  expect_text(host::pci_path_of("0000:1A:00.0", root.root()), device);
  expect_text(host::pci_path_of("0000:1b:00.0", root.root()), "");
  expect_text(host::pci_path_of("", root.root()), "");
}

}  // namespace
}  // namespace braid::test
