#include "tcp/nic_binding.h"

#include <algorithm>
#include <fstream>

#include "base/log.h"
#include "base/socket.h"

namespace braid::tcp {
namespace {

/// The cause may be only a link that was down for a moment.
constexpr Duration kUnboundTime = std::chrono::minutes(5);

/// 1 is strict: it drops what comes in by a NIC that the routing table would not have answered by.
int reverse_path_filter(const std::string& interface) {
  const auto mode_of = [](const std::string& name) {
    int mode = 0;
    std::ifstream(formatted("/proc/sys/net/ipv4/conf/{}/rp_filter", name)) >> mode;
    return mode;
  };
  return std::max(mode_of("all"), mode_of(interface));
}

}  // namespace

NicBinding::NicBinding(const Nic& nic, const std::vector<InterfaceAddress>& addresses)
    : nic_(nic), interface_(without_alias(nic.name)) {
  for (const auto& [name, subnet, running] : addresses) {
    own_addresses_.push_back(subnet.ip);
    needed_ |= without_alias(name) != interface_ && same_subnet(nic.ip, subnet.ip, std::min(nic.prefix, subnet.prefix));
  }
  if (needed_ && (is_link_local(nic.ip) || (is_ipv4(nic.ip) && reverse_path_filter(interface_) == 1))) needed_ = false;
}

bool NicBinding::bind(int socket, const IpAddress& to) const {
  return needed_ && read_clock() >= unbound_until_.load() && same_subnet(nic_.ip, to, nic_.prefix) &&
         std::ranges::count(own_addresses_, to) == 0 && bind_to_nic(socket, interface_);
}

void NicBinding::on_unanswered(const IpAddress& to) {
  const Time now = read_clock();
  if (unbound_until_.exchange(now + kUnboundTime) > now) return;
  log::warn(
      "{} -> {}: no answer came by {}, so its new streams follow the routing table for now, and may leave by another "
      "NIC of that subnet; check that link, and that net.ipv4.conf.all.arp_ignore is 1 on both hosts",
      to_text(nic_.ip), to_text(to), interface_);
}

}  // namespace braid::tcp
