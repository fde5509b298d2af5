#include "host/nic_choice.h"

#include <map>

#include "base/text.h"
#include "functional/host/helpers.h"

namespace braid::test {
namespace {

constexpr const char* kHost = "docker0,eth0,eth1,eth10,lo,virbr0";

std::vector<Nic> nics_named(const char* names) {
  std::vector<Nic> nics;
  for (const std::string& name : split(names, ',')) nics.push_back({name});
  return nics;
}

/// The devices, written as BRAID_NICS would name them.
std::string as_setting(const host::NicGroups& devices) {
  std::string text;
  for (const auto& device : devices)
    for (const Nic& nic : device) text += (&nic == device.data() ? "," : "+") + nic.name;
  return text.erase(0, 1);
}

std::string choose(const char* present, const std::string& named, const std::string& ifname = "") {
  Settings settings;
  settings.nics = named;
  settings.socket_ifname = ifname;
  return as_setting(host::choose_nics(nics_named(present), settings));
}

TEST(named_nics_keep_their_order_and_beat_the_filter) {
  expect_text(choose(kHost, "eth1 + eth0, lo", "docker"), "eth1+eth0,lo");
}

TEST(unknown_empty_or_repeated_nic_is_refused) {
  expect_part(refusal_of([] { choose(kHost, "eth"); }), "are docker0, eth0, eth1, eth10, lo, virbr0");
  expect_part(refusal_of([] { choose(kHost, "eth0,"); }), "names \"\"");
  expect_part(refusal_of([] { choose(kHost, "eth0+eth1,eth0"); }), "eth0 twice");
}

TEST(bridges_come_last_and_link_local_addresses_serve_only_alone) {
  const std::vector<Nic> present{{.name = "br0", .kind = Nic::Kind::overlay},
                                 {.name = "br1", .kind = Nic::Kind::overlay, .unplugged = true},
                                 {"eth0"},
                                 {"ib0", {0xfe, 0x80}}};
  expect_text(as_setting(host::choose_nics(present, {})), "eth0,br0");
  expect_text(as_setting(host::choose_nics(present, {.socket_ifname = "ib"})), "ib0");
  expect_text(as_setting(host::choose_nics({{"lo"}, present.back()}, {})), "ib0");
}

TEST(named_nic_may_be_unplugged_unless_all_are) {
  const std::vector<Nic> present{{"eth0"}, {.name = "eth1", .unplugged = true}};
  expect_text(as_setting(host::choose_nics(present, {.nics = "eth1,eth0"})), "eth1,eth0");
  expect_part(refusal_of([&] { host::choose_nics(present, {.nics = "eth1"}); }), "check the cables");
}

TEST(nccl_bootstraps_on_the_first_interface_that_passes) {
  const auto chosen = [](const char* filter) {
    return host::bootstrap_interface(nics_named("lo,docker0,eth0"), {.socket_ifname = filter}).value_or(Nic()).name;
  };
  expect_text(chosen(""), "eth0");
  expect_text(chosen("^docker0"), "lo");
  expect_text(chosen("wlan"), "");
}

TEST(device_joins_at_most_eight_nics) {
  expect_text(choose("a,b,c,d,e,f,g,h,i", "a+b+c+d+e+f+g+h"), "a+b+c+d+e+f+g+h");
  expect_part(refusal_of([] { choose("a,b,c,d,e,f,g,h,i", "a+b+c+d+e+f+g+h+i"); }), "at most 8");
}

TEST(ports_of_one_card_are_joined_and_so_are_virtual_nics) {
  const std::map<std::string, std::string> paths{
      {"a0", "/pci/3b:00.0"}, {"a1", "/pci/3b:00.1"}, {"b0", "/pci/5e:00.0"}, {"bond0", ""}, {"lo", ""}, {"vlan7", ""}};
  host::NicGroups singles;
  for (const auto& [name, path] : paths) singles.push_back({{name}});
  expect_text(as_setting(host::join_cards(singles, [&](const Nic& nic) { return paths.at(nic.name); })),
              "a0+a1,b0,bond0+vlan7,lo");
}

TEST(standbys_start_after_the_device_and_fit_the_limit) {
  const std::vector<Nic> all = nics_named("a,b,c,d,e,f,g,h,i,j");
  expect_text(as_setting({host::choose_standbys(all, nics_named("g,a"))}), "h+i+j+b+c+d");
}

TEST(filter_follows_nccl_s_syntax) {
  expect_text(choose(kHost, "", "eth1,lo"), "eth1,eth10,lo");
  expect_text(choose(kHost, "", "=eth1"), "eth1");
  expect_text(choose(kHost, "", "^eth,docker"), "lo,virbr0");
  expect_text(choose(kHost, "", "^=eth1,lo"), "docker0,eth0,eth10,virbr0");
  expect_text(choose(kHost, "", "lo,"), "lo");
  expect_part(refusal_of([] { choose(kHost, "", "ens"); }), "NCCL_SOCKET_IFNAME=ens selects none");
}

TEST(with_no_setting_nics_fall_back_as_in_nccl) {
  expect_text(choose("eth0,ib0,lo", ""), "ib0");
  expect_text(choose(kHost, ""), "eth0,eth1,eth10");
  expect_text(choose("docker0,lo,virbr0", ""), "docker0");
  expect_text(choose("lo,virbr0", ""), "lo");
  expect_text(choose("virbr0", ""), "virbr0");
}

}  // namespace
}  // namespace braid::test
