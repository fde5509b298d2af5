// The NICs that a job would use on this host.
#pragma once

#include <array>

#include "base/ip_address.h"
#include "cli/survey/orders.h"

namespace braid::cli::survey {

struct Inventory {
  struct Entry {
    Text<64> name;
    IpAddress ip{};
    int prefix = 0;
    int megabits = 0;
  };

  Text<16> backend;
  Text<400> warning;
  Text<400> error;
  bool bad_setting = false;
  size_t count = 0;
  std::array<Entry, 64> nics;
};

/// Opens the back end in a child, which has `limit` to do it.
Inventory take_inventory(Duration limit);

}  // namespace braid::cli::survey
