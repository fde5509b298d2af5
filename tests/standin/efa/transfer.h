#pragma once

#include "standin/efa/objects.h"

namespace braid::efa_device {

/// Takes the work as far as it can go now. With no status it must be tried again, from its `not_before` on.
std::optional<Status> advance(Work& work, Clock::time_point now);

}  // namespace braid::efa_device
