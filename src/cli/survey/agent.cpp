#include "cli/survey/agent.h"

#include <unistd.h>

#include <array>
#include <vector>

#include "base/format.h"

namespace braid::cli::survey {

std::string greeting() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return formatted("{} {}", PACKAGE_VERSION, name.data());
}

std::string Agent::obey(const std::string& letter) {
  const std::vector<Order> orders = unpack<Order>(letter);
  if (orders.at(0).step == Step::list) {
    inventory_ = take_inventory(orders[0].limit());
    return pack(std::vector{inventory_});
  }
  for (const Order& order : orders) {
    const std::string nic = inventory_.nics.at(order.nic).name.text();
    probes_.try_emplace(order.nic, inventory_.backend.text(), nic, verbose_).first->second.give(order);
  }
  std::vector<Reply> replies;
  for (const Order& order : orders) {
    replies.push_back(probes_.at(order.nic).await());
    if (probes_.at(order.nic).spent()) probes_.erase(order.nic);
  }
  return pack(replies);
}

}  // namespace braid::cli::survey
