// A small message is reported sent before it has arrived, so its engine must outlast its communicator until it has.
// Only an abort gives such messages up, and then says so.
#pragma once

#include "abi/engine.h"

namespace braid::abi {

/// A live peer answers at once. This covers a failover at the default path timeout.
constexpr Duration kLongestLinger = std::chrono::seconds(3);

/// Ends these engines, once a failover has had time to finish if they need one. It leaves in place those whose
/// receivers are slower still, such as stopped ones: NCCL aborts by the same calls, and an abort must return.
void linger(Engines& engines);

/// Ends those of the engines that were left in place whose messages have arrived since.
void end_delivered(Engines& engines);

/// Holds up the exit of the process for as long as the receivers' hosts answer. Ends nothing.
void linger_at_exit(const Engines& engines, Time began);

}  // namespace braid::abi
