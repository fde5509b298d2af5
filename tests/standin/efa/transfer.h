#pragma once

#include "standin/efa/objects.h"

namespace braid::efa_device {

/// Takes the work as far as it can go now. With no status it must be tried again, from its `not_before` on.
std::optional<Status> advance(Work& work, Clock::time_point now);

/// What may still arrive of work that ends without an answer. No document says how long the network can hold a packet.
std::optional<Work> left_in_network(const Work& work);

}  // namespace braid::efa_device
