// The NICs and the provider's settings, from the environment.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <sstream>

#include "standin/environment.h"
#include "standin/ofi/provider.h"

namespace braid::standin::ofi {
namespace {

std::map<std::string, std::string>& settings() {
  static auto* const only = new std::map<std::string, std::string>;
  return *only;
}

bool apply(Nic& nic, const std::string& key, const std::string& value) {
  const std::map<std::string, bool*> switches{
      {"hmem", &nic.hmem}, {"dmabuf", &nic.dmabuf}, {"direct", &nic.direct}, {"inorder", &nic.in_order}};
  const std::map<std::string, size_t*> numbers{{"rate", &nic.gigabits},
                                               {"delay", &nic.delay_us},
                                               {"full", &nic.full},
                                               {"vni", &nic.vni},
                                               {"entries", &nic.entries},
                                               {"endpoints", &nic.most_endpoints},
                                               {"contiguous", &nic.contiguous_kib}};
  const std::map<std::string, Rdma> generations{
      {"none", Rdma::none}, {"read", Rdma::read}, {"write", Rdma::write}, {"unsolicited", Rdma::unsolicited}};
  if (switches.contains(key))
    *switches.at(key) = value == "1";
  else if (numbers.contains(key))
    *numbers.at(key) = std::stoul(value);
  else if (key == "late")
    nic.late = std::chrono::milliseconds(std::stoi(value));
  else if (key == "pci")
    nic.pci = value;
  else if (key == "profile" && nic.cxi && (value == "1.22" || value == "2.5"))
    nic.has_writedata = value == "2.5";
  else if (key == "profile" && !nic.cxi && generations.contains(value))
    nic.rdma = generations.at(value);
  else
    return false;
  return true;
}

void add_nics(std::deque<Nic>& all, bool cxi) {
  std::istringstream list(variable(cxi ? "STANDIN_CXI" : "STANDIN_EFA"));
  for (std::string entry; std::getline(list, entry, ';');) {
    std::istringstream own(entry);
    Nic nic{.cxi = cxi, .gigabits = cxi ? 200U : 100U, .pci = "0000:1" + std::to_string(all.size()) + ":00.0"};
    std::string rest;
    std::getline(own >> nic.name, rest);
    std::istringstream words(variable("STANDIN_OFI") + " " + rest);
    for (std::string word; words >> word;) {
      if (apply(nic, word.substr(0, word.find('=')), word.substr(word.find('=') + 1))) continue;
      std::fprintf(stderr, "stand-in NIC: %s cannot have %s\n", nic.name.c_str(), word.c_str());
      std::abort();
    }
    all.push_back(nic);
  }
}

}  // namespace

std::deque<Nic>& nics() {
  static auto* const all = [] {
    auto* found = new std::deque<Nic>;
    for (const bool cxi : {true, false}) add_nics(*found, cxi);
    return found;
  }();
  return *all;
}

Address address_of(const Nic& nic) {
  Address address{{0xfe, 0x80}};
  const size_t hash = std::hash<std::string>()(nic.name);
  std::memcpy(&address.gid[8], &hash, sizeof hash);
  return address;
}

void read_cxi_environment() {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string line = *entry;
    const std::string name = line.substr(0, line.find('='));
    if (name.starts_with("FI_CXI_") || name == "FI_MR_CACHE_MONITOR" || name == "FI_UNIVERSE_SIZE" ||
        name == "SLINGSHOT_VNIS")
      settings()[name] = line.substr(name.size() + 1);
  }
}

std::string match_mode() {
  const auto mode = settings().find("FI_CXI_RX_MATCH_MODE");
  return mode != settings().end() && (mode->second == "hybrid" || mode->second == "software") ? mode->second
                                                                                              : "hardware";
}

size_t cxi_number(const char* name, size_t otherwise) {
  return settings().contains(name) ? std::strtoul(settings()[name].c_str(), nullptr, 0) : otherwise;
}

std::map<std::string, std::string> cxi_environment() { return settings(); }

void set_link(const std::string& nic, Link link) {
  attempt([&] { std::ranges::find(nics(), nic, &Nic::name)->link = link; });
}

}  // namespace braid::standin::ofi
